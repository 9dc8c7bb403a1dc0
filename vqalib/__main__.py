from vqalib.cli import main

main()
