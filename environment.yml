# conda env create -f environment.yml && conda activate vqalib
name: vqalib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.13
  - pytorch>=2.11,<3
  - accelerate>=1.6,<2
  - einops>=0.8,<1
  - filelock>=3.12
  - h5py>=3.11,<4
  - ijson>=3.3,<4
  - jinja2>=3.1,<4
  - matplotlib-base>=3.9,<4
  - numpy>=2,<3
  - pandas>=2.2,<4
  - pillow>=10.1
  - platformdirs>=4
  - pooch>=1.8,<2
  - pyarrow>=16
  - safetensors>=0.4,<1
  - scikit-learn>=1.5,<2
  - scipy>=1.13,<2
  - seaborn-base>=0.13,<1
  - tqdm>=4.66,<5
  - typer>=0.16,<1
  - jupyterlab>=4.2,<5
  - papermill>=2.6,<3
  - transformers>=5,<6
  - pytest
  - python-build
  - pip
  - pip:
      - --editable .
      - otter-grader>=7,<8
      - pycocoevalcap==1.2
