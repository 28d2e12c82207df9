"""Runs in LLDB's own Python: a command on each line of input, and a line of JSON for each."""

import json
import os
import time

import lldb


def serve():
    lldb.debugger.SetAsync(False)
    with open(0, closefd=False) as commands:
        for number, command in enumerate(commands):
            result = lldb.SBCommandReturnObject()
            lldb.debugger.GetCommandInterpreter().HandleCommand(command.strip(), result)
            reply = [result.Succeeded(), (result.GetOutput() or "") + (result.GetError() or "")]
            os.write(1, f"\nreply {number} {json.dumps(reply)}\n".encode())


def timed(debugger, arguments, result, _):
    """COUNT COMMAND: gives the seconds that so many runs take, and then the last one's output."""
    count, command = arguments.split(maxsplit=1)
    last, start = lldb.SBCommandReturnObject(), time.monotonic()
    for _ in range(int(count)):
        last.Clear()
        debugger.GetCommandInterpreter().HandleCommand(command, last)
    result.AppendMessage(f"{time.monotonic() - start}:{last.GetOutput()}{last.GetError()}")
