"""A game's end of the protocol, in the standard library: godot_stand_in.py PLAN_FILE --port=N --env_seed=N ...

The plan has the `replies` to each type of message, in order, with the last repeated. One that is text names a fault.
All that happens is appended to PLAN_FILE.log.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path


def note(**entry):
    with Path(sys.argv[1] + ".log").open("a") as log:
        log.write(json.dumps(entry) + "\n")


def framed(reply):
    body = json.dumps(reply).encode()
    return len(body).to_bytes(4, "little") + body


def misbehave(fault, link=None):
    print("about to", fault, flush=True)
    if fault in ("exit", "exit but for a child"):
        kept = [link.fileno()] if fault != "exit" else []
        note(pid=subprocess.Popen(["sleep", "60"], pass_fds=kept).pid)
        sys.exit(3)
    elif fault == "die":
        link.sendall(framed({"type": "step"})[:9])
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault == "hang up":
        link.shutdown(socket.SHUT_RDWR)
    elif fault == "drip":
        for byte in framed({"padding": " " * 5000}):
            link.sendall(bytes([byte]))
            time.sleep(0.01)
    elif fault == "boast":
        link.sendall(b"\xff\xff\xff\xff")
    elif fault == "babble":
        link.sendall(b"\x05\0\0\0hello")
    elif fault == "breed":
        link.sendall(b"\0\0\0\0")
        for _ in range(50):
            subprocess.Popen(["sleep", "30"], start_new_session=True)
    elif fault == "answer twice":
        link.sendall(framed({}) * 2)
    note(pid=subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
    time.sleep(60)


def main():
    os.chdir(Path(sys.argv[1]).parent)  # by which the tests find every descendant
    plan = json.loads(Path(sys.argv[1]).read_text())
    note(pid=os.getpid(), words=sys.argv[2:])
    if "start" in plan:
        misbehave(plan["start"])
    port = next(int(word[7:]) for word in sys.argv if word.startswith("--port="))
    link = socket.create_connection(("127.0.0.1", port))
    stream = link.makefile("rb")
    while header := stream.read(4):
        message = json.loads(stream.read(int.from_bytes(header, "little")))
        note(message=message)
        print("." * plan.get("chatter", 0), end="", flush=True)
        if replies := plan["replies"].get(message["type"]):
            reply = replies.pop(0) if len(replies) > 1 else replies[0]
            misbehave(reply, link) if isinstance(reply, str) else link.sendall(framed(reply))
        elif message["type"] == "close":
            return


if __name__ == "__main__":
    main()
