"""Trains a scikit-learn MLP on digits for each connection to a local port, and logs the CPU time of every epoch.

Importing scikit-learn takes longer than a whole run, so one process imports it and forks for each. A client sends its
config as one line of `--key=value` flags, and reads a line for each epoch. Training ends when the client hangs up.
"""

import contextlib
import json
import os
import socketserver
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets, model_selection, neural_network  # type: ignore[import, unused-ignore]
from task import STEPS

IMAGES, LABELS = datasets.load_digits(return_X_y=True)
TRAIN_X, VALID_X, TRAIN_Y, VALID_Y = model_selection.train_test_split(
    IMAGES / 16, LABELS, train_size=600, random_state=0, stratify=LABELS
)


class Training(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        flags = dict(flag.removeprefix("--").split("=") for flag in self.rfile.readline().decode().split())
        model = neural_network.MLPClassifier(
            hidden_layer_sizes=[int(flags["width"])] * int(flags["layers"]),
            activation=flags["activation"],
            solver=flags["solver"],
            alpha=float(flags["alpha"]),
            batch_size=int(flags["batch_size"]),
            learning_rate_init=float(flags["learning_rate"]),
            random_state=np.random.RandomState(0),
        )
        spent = 0.0
        with Path(sys.argv[1]).open("a") as log, contextlib.suppress(ConnectionError):
            for epoch in range(1, STEPS + 1):
                try:
                    model.partial_fit(TRAIN_X, TRAIN_Y, classes=range(10))
                    right = model.predict_proba(VALID_X)[np.arange(len(VALID_Y)), VALID_Y]
                    loss = float(-np.log(right.clip(1e-15)).mean())
                except ValueError:
                    # The weights are no longer finite.
                    loss = float("nan")
                before, spent = spent, time.process_time()
                print(json.dumps({"epoch": epoch, "loss": loss, "cpu": spent - before}), file=log, flush=True)
                self.wfile.write(f"epoch={epoch} loss={loss}\n".encode())


class Server(socketserver.ForkingTCPServer):
    request_queue_size = 64


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # All runs share one core.
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with Server(("127.0.0.1", 0), Training) as server:
        print(server.server_address[1], flush=True)
        server.serve_forever()
