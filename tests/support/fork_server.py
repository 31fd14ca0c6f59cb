"""Imports the modules that it is given, and then forks once for each request, until its input ends. See forks.py."""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import resource
import runpy
import select
import signal
import socket
import sys
import threading


def serve(listener, modules):
    """Returns only in a new process, with the request for it."""
    gc.disable()
    for module in modules:
        package = importlib.import_module(module.removesuffix(".*"))
        for each in pkgutil.iter_modules(package.__path__, module[:-1]) if module.endswith(".*") else ():
            importlib.import_module(each.name)
    prepare()
    if settings := sys.modules.get("sirius_tasks.core.settings"):
        assert not settings.get_settings.cache_info().misses, "a preloaded module has read the settings"
    if "celery.bin.celery" in modules:
        defined = [*sys.modules["sirius_tasks.jobs.kinds"].REGISTRY, *sys.modules["sirius_tasks.jobs.schedules"].CHORES]
        assert all(name.startswith("webhooks.") for name in defined), f"preloaded modules have defined {defined}"
    gc.freeze()
    gc.set_threshold(20_000)  # a fork spends much of its short life on making objects that stay
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as connection, connection.makefile() as lines:
            if os.fork() == 0:
                listener.close()
                return fork_and_report(json.loads(lines.readline()), connection)
    os._exit(0)


def prepare():
    """Does what each fork would otherwise do on first use."""
    if orm := sys.modules.get("sqlalchemy.orm"):
        orm.configure_mappers()
    if "sirius_tasks.cli.main" not in sys.modules:
        importlib.import_module("sirius_tasks.core.redaction").compile_patterns()
    if extras := sys.modules.get("sirius_tasks.core.extras"):
        extras.missing_packages("async")
        extras.missing_packages("server")
    if flask := sys.modules.get("flask"):
        flask.Flask.jinja_options = {"bytecode_cache": sys.modules["jinja2"].FileSystemBytecodeCache(os.getcwd())}


def fork_and_report(request, connection):
    """Stays behind as the new process's parent, since only a parent learns the exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    pid = os.fork()
    if pid == 0:
        os.setsid()
        connection.sendall(b"%d" % os.getpid())
        return request
    try:
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        with open(request["exit_file"], "w") as file:
            file.write(str(code))
    finally:
        os._exit(0)


def become(request):
    """Does what the interpreter does for `python -m MODULE` or `python SCRIPT`."""
    for number, path in enumerate([os.devnull, request["stdout"], request["stderr"]]):
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT if number else os.O_RDONLY, 0o666)
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(request["cwd"])
    resource.setrlimit(resource.RLIMIT_NOFILE, request["open_files"])
    os.environ.clear()
    os.environ.update(request["env"])
    path = list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    first, *arguments = request["arguments"]
    if first == "-m":
        sys.path[:0], sys.argv = [os.getcwd(), *path], arguments
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[:0], sys.argv = [os.path.dirname(first), *path], [first, *arguments]
        runpy.run_path(first, run_name="__main__")


def leave(code):
    """Exits as the interpreter does, short of freeing each object, for which a fork would copy all its memory."""
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    try:
        become(serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:]))
    except SystemExit as ending:
        if not isinstance(ending.code, int | None):
            raise
        leave(ending.code or 0)
    leave(0)
