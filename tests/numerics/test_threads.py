import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from ozonekit.numerics.threads import one_thread, product


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(("times", "cells"), [(5, 7), (1501, 2345), (67, 50_000), (3, 400_000)])
def test_a_product_is_numpy_s(times, cells, threads):
    rng = np.random.default_rng(0)
    series, patterns = rng.random((times, 4)), rng.random((4, cells))
    patterns[:, 2] = np.nan
    with threadpool_limits(threads):
        found = product(series, patterns)
    np.testing.assert_allclose(found, series @ patterns, rtol=1e-14)
    assert found.flags.c_contiguous and found.flags.writeable


def test_a_product_works_in_a_thread_that_outlives_the_main_one():
    script = """
import threading, numpy as np, threadpoolctl
from ozonekit.numerics.threads import product
def later():
    threading.main_thread().join()
    with threadpoolctl.threadpool_limits(2):
        print(product(np.ones((1501, 2)), np.ones((2, 2345))).min())
threading.Thread(target=later).start()
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "2.0"


def test_the_limit_is_lifted_when_the_last_user_leaves():
    with threadpool_limits(2):
        first, second = one_thread(), one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        inside = blas_threads()
        second.__exit__(None, None, None)
        assert 1 in inside and set(blas_threads()) == {2}


def test_every_thread_of_a_product_treats_overflow_as_its_caller_does():
    series, patterns = np.ones((1501, 2)), np.ones((2, 2345))
    series[-1] = 1e308
    with threadpool_limits(2), np.errstate(over="raise"), pytest.raises(FloatingPointError):
        product(series, patterns)
