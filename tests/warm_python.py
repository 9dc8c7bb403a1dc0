"""A stand-in for the `python` command that has PyTorch and the like imported already.

The tests start over a hundred kernels, graders and workers, and each would spend most of its time
on the same imports. A server makes them once, and forks a process for each command. That process
has its caller's streams, folder and environment, and imports all of our own code afresh.

`warm_python.py SOCKET` is the server, and `warm_python.py SOCKET ARGUMENT...` the command.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from types import ModuleType

# Not transformers, which reads much of the environment as it is imported.
LIBRARIES = """torch._dynamo pandas pyarrow.parquet pyarrow.dataset scipy.stats scipy.fft pydantic
sklearn.linear_model sklearn.feature_extraction.text ipykernel.kernelapp nbformat otter.run
seaborn"""
IN_A_KERNEL = "module://matplotlib_inline.backend_inline"


def command(address, arguments):
    """Lives as long as the forked process does, and ends as it ended."""
    if arguments[arguments[0] == "-u"] not in ("-c", "-m"):
        os.execv(sys.executable, [sys.executable, *arguments])
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"!"], [0, 1, 2])
        request = json.dumps([arguments, str(Path.cwd()), dict(os.environ)])
        server.sendall(f"{request}\n".encode())
        status = int(server.makefile().read())
    if status < 0:
        os.kill(os.getpid(), -status)
    sys.exit(status)


def serve(address):
    """Returns only in a forked process, with what that is to run."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen(64)
        print("listening", flush=True)
        for name in LIBRARIES.split():
            importlib.import_module(name)
        gc.freeze()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
        # The tests hold our standard input open, so the server cannot outlive them.
        threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
        while True:
            caller, _ = listener.accept()
            if not os.fork():
                break
            caller.close()

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams = socket.recv_fds(caller, 1, 3)[1]
    request = json.loads(caller.makefile().readline())
    if child := os.fork():
        for stream in streams:
            os.close(stream)
        watch(child, caller)
    caller.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    return request


def watch(child, caller):
    """Tell the caller how the child ended; or, if the caller is killed, kill the child."""

    def kill_with_the_caller():
        with suppress(OSError):
            caller.recv(1)
        os.kill(child, signal.SIGKILL)

    threading.Thread(target=kill_with_the_caller, daemon=True).start()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with suppress(OSError):
        caller.sendall(str(status).encode())
    os._exit(0)


def run(arguments, folder, environment):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    sys.modules["numpy.random"].seed()
    sys.executable = environment["WARM_PYTHON"]
    sys.stdout.reconfigure(write_through=(unbuffered := arguments[0] == "-u"))
    option, target, *rest = arguments[unbuffered:]
    sys.argv[:], sys.path[0] = [option, *rest], folder
    # matplotlib has read the server's environment, and a kernel sets this before it would.
    backend = IN_A_KERNEL if target == "ipykernel_launcher" else "agg"
    sys.modules["matplotlib"].rcParams["backend"] = environment.get("MPLBACKEND", backend)
    if option == "-m":
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    else:
        main = sys.modules["__main__"] = ModuleType("__main__")
        exec(target, vars(main))


if __name__ == "__main__":
    if sys.argv[2:]:
        command(sys.argv[1], sys.argv[2:])
    run(*serve(sys.argv[1]))
