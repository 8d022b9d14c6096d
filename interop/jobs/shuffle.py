"""Sums the numbers below 100,000 by their remainder, which takes a shuffle."""

from operator import add

from pyspark import SparkContext

with SparkContext(appName="shuffle") as spark:
    numbers = spark.parallelize(range(100_000), 4)
    sums = numbers.map(lambda n: (n % 3, n)).reduceByKey(add, 3).collect()
    print("sums:", sorted(sums))
