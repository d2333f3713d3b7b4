"""The process in which kernels run. A job is a function, called with the backend and a way to report."""

import faulthandler
import gc
import importlib
import os
import pkgutil
import signal
import sys
import traceback
from multiprocessing.connection import Client

from kernelscope.errors import RecordsLost, UsageError, is_disk_full
from kernelscope.sweep.workers.messages import Abort, Done, Message, Spoiled, Untraced


def serve(address: str, gpu: str, *early_imports: str) -> None:
    # Only the supervisor ends a worker, so that a signal to the whole job is not taken for a kernel's crash.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    connection, log = Client(address), os.dup(1)

    def tell(message: Message) -> None:
        connection.send((message, os.fstat(log).st_size))
        if isinstance(message, Spoiled | Abort | Untraced):
            os._exit(1)  # unwinding could hang on a broken device

    try:
        gc.disable()  # PyTorch's objects live as long as the process, so collecting them is time lost
        from kernelscope.devices import open_backend

        if early_imports:
            for module in early_imports:
                importlib.import_module(module)
            connection.recv()  # until then it stays off the GPU, where another worker may be timing
        backend = open_backend(gpu)
        gc.freeze()
        gc.enable()
        tell(Done(os.getpid()))
        while job := connection.recv():
            function, arguments = job
            value = pkgutil.resolve_name(function)(backend, tell, *arguments)
            backend.free_bytes()  # leaves the GPU's memory to the profiler, or to another sweep
            tell(Done(value))
    except RecordsLost as error:
        tell(Untraced(error))
    except BaseException as error:
        traceback.print_exc()
        is_fatal = isinstance(error, UsageError) or is_disk_full(error)
        tell(Abort(str(error)) if is_fatal else Spoiled(f"{type(error).__name__}: {error}"))


if __name__ == "__main__":
    serve(*sys.argv[1:])
