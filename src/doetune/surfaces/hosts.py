"""How much slower one host is than another, from runs that were dealt out regardless of host.

log time = instance + block + host + noise

A block is a stretch of runs of like quality, or the runs of one setting.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from doetune.space.parameters import Floats
from doetune.surfaces.scores import Ints, group_means, renumber

# The deviation of log speeds that is expected beforehand.
PRIOR_SPREAD = 0.5
LEAST_NOISE = 0.01


def slowness(times: Floats, hosts: Ints, instances: Ints, blocks: Ints) -> Floats:
    """Each host's factor on times, shrunk towards 1 as far as chance explains the differences.

    Hosts are numbered from 0. One that never ran beside another cannot be compared, and gets 1.
    """
    logs, blocks, count = np.log(times), renumber(blocks), hosts.max() + 1
    groups = [hosts, renumber(instances), blocks]
    design = sparse.hstack([sparse.eye_array(own.max() + 1, format="csr")[own] for own in groups])
    prior = sparse.eye_array(count, design.shape[1]) / PRIOR_SPREAD
    noise = np.full(len(logs), max(float(logs.std()), LEAST_NOISE))
    # Early runs differ far more by their settings than late ones, and so count less.
    for _ in range(3):
        system = sparse.vstack([sparse.diags_array(1 / noise) @ design, prior])
        effects = lsqr(system, np.append(logs / noise, np.zeros(count)), atol=1e-9, btol=1e-9)[0]
        squares = (logs - design @ effects) ** 2 * len(logs) / max(len(logs) - len(effects), 1)
        sizes = np.bincount(blocks)
        pooled = (sizes * group_means(squares, blocks) + 3 * squares.mean()) / (sizes + 3)
        noise = np.maximum(np.sqrt(pooled), LEAST_NOISE)[blocks]
    found = effects[:count] - effects[hosts].mean()
    doubt = 1 / np.bincount(hosts, noise**-2)
    spread = max(float(np.mean(found**2 - doubt)), 0)
    return np.asarray(np.exp(found * spread / (spread + doubt)))
