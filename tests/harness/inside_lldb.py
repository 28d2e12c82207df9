"""Runs in LLDB's own Python: a command on each line of input, and a line of JSON for each."""

import json
import os

import lldb


def serve():
    lldb.debugger.SetAsync(False)
    with open(0, closefd=False) as commands:
        for number, command in enumerate(commands):
            result = lldb.SBCommandReturnObject()
            lldb.debugger.GetCommandInterpreter().HandleCommand(command.strip(), result)
            reply = [result.Succeeded(), (result.GetOutput() or "") + (result.GetError() or "")]
            os.write(1, f"\nreply {number} {json.dumps(reply)}\n".encode())
