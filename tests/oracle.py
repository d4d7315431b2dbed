"""Routing in plain float64 loops, sharing no code with the network."""

import math

import numpy as np


def squash(s):
    square = sum(x * x for x in s)
    return [square / (1 + square) * x / math.sqrt(square) if square else 0.0 for x in s]


def softmax(b):
    peak = max(b)
    powers = [math.exp(x - peak) for x in b]
    total = sum(powers)
    return [power / total for power in powers]


def dense(u, W, iterations, softmax_over):
    """For one image's `u` [I, D]: the poses [T, J, E] and the couplings [T, I, J]."""
    I, J, _, E = W.shape
    votes = [[(u[i].astype(float) @ W[i, j].astype(float)).tolist() for j in range(J)] for i in range(I)]
    b = [[0.0] * J for _ in range(I)]
    poses, couplings = [], []
    for _ in range(iterations):
        if softmax_over == "parents":
            c = [softmax(b[i]) for i in range(I)]
        else:
            columns = [softmax([b[i][j] for i in range(I)]) for j in range(J)]
            c = [[columns[j][i] for j in range(J)] for i in range(I)]
        v = [squash([sum(c[i][j] * votes[i][j][e] for i in range(I)) for e in range(E)]) for j in range(J)]
        for i in range(I):
            for j in range(J):
                b[i][j] += sum(v[j][e] * votes[i][j][e] for e in range(E))
        poses.append(v)
        couplings.append(c)
    return np.array(poses), np.array(couplings)


def convolutional(u, W, window, stride, iterations, softmax_over):
    """For one image's `u` [height, width, types, D]: poses [rows, columns, J, E], couplings [T, positions, I, J]."""
    height, width, types, _ = u.shape
    (rows, columns), (down, across) = np.broadcast_to(window, 2), np.broadcast_to(stride, 2)
    poses, couplings = [], []
    for top in range(0, height - rows + 1, down):
        poses.append([])
        for left in range(0, width - columns + 1, across):
            inputs = [u[top + y, left + x, k] for y in range(rows) for x in range(columns) for k in range(types)]
            v, c = dense(np.array(inputs), W, iterations, softmax_over)
            poses[-1].append(v[-1])
            couplings.append(c)
    return np.array(poses), np.stack(couplings, axis=1)
