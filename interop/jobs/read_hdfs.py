"""Reads a file in HDFS again and again, until there is a file "stop" in the folder it is given.

It leaves its tokens in that folder, and after each reading the time at which that began.
"""

import os
import shutil
import sys
import time
from pathlib import Path

from pyspark import SparkContext

FOLDER = Path(sys.argv[1])

with SparkContext(appName="read_hdfs") as spark:
    shutil.copy(os.environ["HADOOP_TOKEN_FILE_LOCATION"], FOLDER / "tokens")
    spark.parallelize(range(1000), 1).saveAsTextFile("/numbers")
    while not (FOLDER / "stop").exists():
        began = time.time()
        assert spark.textFile("/numbers", 1).map(int).sum() == 499_500
        (FOLDER / "read").write_text(str(int(began)))
        time.sleep(2)
