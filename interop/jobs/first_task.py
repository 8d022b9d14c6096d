"""Runs one task, and prints the time at which it ran, in seconds since 1970."""

import time

from pyspark import SparkContext

with SparkContext(appName="first task") as spark:
    print("first task:", spark.parallelize([0], 1).map(lambda _: time.time()).first())
