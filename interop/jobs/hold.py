"""Keeps every executor busy until the file that it is given exists, then shuffles."""

import sys
import time
from operator import add
from pathlib import Path

from pyspark import SparkContext

SIGNAL = Path(sys.argv[1])


def wait_for_signal(numbers):
    while not SIGNAL.exists():
        time.sleep(0.2)
    return numbers


with SparkContext(appName="hold") as spark:
    numbers = spark.parallelize(range(100_000), 4).mapPartitions(wait_for_signal)
    sums = numbers.map(lambda n: (n % 3, n)).reduceByKey(add, 3).collect()
    print("sums:", sorted(sums))
