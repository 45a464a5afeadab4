"""Functions that are written against PyFlink's API alone."""

import asyncio
import datetime
import decimal
import os
import pathlib
import re
import sys
import time

import pandas
from pyflink.common import Row
from pyflink.table import AggregateFunction, DataTypes, ListView, MapView, ScalarFunction
from pyflink.table.udf import udaf, udf, udtf


@udf(result_type=DataTypes.STRING())
def shout(text):
    return None if text is None else text.upper() + "!"


@udf(result_type="STRING")
def shown(*values):
    return " ".join(map(repr, values))


double = udf(lambda n: None if n is None else n * 2, input_types=["DOUBLE"], result_type="DOUBLE")


@udf(result_type=DataTypes.DECIMAL(10, 2))
def eighth(amount):
    return amount / 8


@udf(result_type="TIMESTAMP(3)")
def next_day(moment):
    return moment + datetime.timedelta(days=1)


@udf(result_type="ROW<size INT, letters ARRAY<STRING>, counts MAP<STRING, BIGINT>>")
def letters(text):
    return Row(counts={text[1]: text.count(text[1])}, size=len(text), letters=[*text[1:3], None])


class Greet(ScalarFunction):
    def open(self, function_context):
        self.greeting = function_context.get_job_parameter("greeting", "none")
        function_context.get_metric_group().add_group("greetings").counter("opened").inc()

    def eval(self, name):
        return f"{self.greeting} {name}"


greet = udf(Greet(), result_type="STRING")


@udf(result_type="STRING")
async def later(page, dwell):
    await asyncio.sleep(max(0, 20 - (dwell or 0)) / 1000)
    return f"{page}+{dwell}"


@udtf(result_types=[DataTypes.STRING(), DataTypes.INT()])
def parts(text, separator):
    for part in text.split(separator):
        if part:
            yield part, len(part)


@udtf(result_types=["BIGINT"])
def fours(top):
    return range(4, (top or 0) + 1, 4)


@udf(result_type=DataTypes.DOUBLE(), func_type="pandas")
def per_letter(dwell, page):
    return dwell / page.str.len()


@udf(result_type=DataTypes.STRING(), func_type="pandas")
def clock(moments, pages):
    return moments.dt.strftime("%M:%S") + pages.where(pages != "/home")


@udf(result_type="ROW<low BIGINT, high BIGINT>", func_type="pandas")
def around(dwell):
    return pandas.DataFrame({"low": dwell - 1, "high": dwell + 1})


@udaf(result_type=DataTypes.DOUBLE(), func_type="pandas")
def spread(values):
    return float(values.max() - values.min())


@udf(result_type="STRING", func_type="pandas")
def given_series(pages, *others):
    names = (type(each).__name__ if isinstance(each, pandas.Series) else repr(each) for each in others)
    return pages + " " + " ".join(names)


@udf(input_types=["STRING", "DOUBLE"], result_type="STRING", func_type="pandas")
def given_double(pages, number):
    return pages + f" {number!r}"


@udaf(result_type="STRING", func_type="pandas")
def given_group(values, other):
    return f"{len(values)} {type(other).__name__}"


@udf(result_type="ROW<half BIGINT, less INT, rest BOOLEAN>")
def numbers(n):
    return Row(half=n / 2, less=decimal.Decimal(-n) / 4, rest=n % 3)


class Mean(AggregateFunction):
    def create_accumulator(self):
        return [0, 0]

    def accumulate(self, accumulator, value, weight):
        if value is not None:
            accumulator[0] += value * weight
            accumulator[1] += weight

    def retract(self, accumulator, value, weight):
        self.accumulate(accumulator, value, -weight)

    def merge(self, accumulator, accumulators):
        for other in accumulators:
            accumulator[0] += other[0]
            accumulator[1] += other[1]

    def get_value(self, accumulator):
        return accumulator[0] / accumulator[1] if accumulator[1] else None


full_mean = udaf(Mean(), result_type="DOUBLE", accumulator_type="ARRAY<BIGINT>")


class Distinct(AggregateFunction):
    def create_accumulator(self):
        return Row(MapView(), 0)

    def accumulate(self, accumulator, value, change=1):
        if value is not None:
            counts = accumulator[0]
            before = counts[value] if counts.contains(value) else 0
            accumulator[1] += bool(before + change) - bool(before)
            if before + change:
                counts[value] = before + change
            else:
                del counts[value]

    def retract(self, accumulator, value):
        self.accumulate(accumulator, value, -1)

    def get_value(self, accumulator):
        return accumulator[1]

    def get_result_type(self):
        return DataTypes.BIGINT()

    def get_accumulator_type(self):
        counts = DataTypes.MAP_VIEW(DataTypes.STRING(), DataTypes.INT())
        return DataTypes.ROW([DataTypes.FIELD("f0", counts), DataTypes.FIELD("f1", DataTypes.BIGINT())])


count_distinct = udaf(Distinct())


class Median(AggregateFunction):
    def create_accumulator(self):
        return Row(ListView())

    def accumulate(self, accumulator, value):
        if value is not None:
            accumulator[0].add(value)

    def retract(self, accumulator, value):
        if value is not None:
            values = list(accumulator[0])
            values.remove(value)
            accumulator[0].clear()
            accumulator[0].add_all(values)

    def get_value(self, accumulator):
        values = sorted(accumulator[0])
        return values[len(values) // 2] if values else None


median = udaf(
    Median(),
    result_type=DataTypes.BIGINT(),
    accumulator_type=DataTypes.ROW([DataTypes.FIELD("f0", DataTypes.LIST_VIEW(DataTypes.BIGINT()))]),
)


class Faults(ScalarFunction):
    """Gives its number, after doing what it is told at the number 500."""

    def open(self, function_context):
        print("opened")

    def eval(self, fault, n):
        if fault == "slow":
            time.sleep(0.4)
        elif n == 500 and not os.path.exists("struck"):
            pathlib.Path("struck").touch()
            pathlib.Path("pid").write_text(f"{os.getpid()}\n")
            if fault == "throw":
                raise ValueError("no such number")
            if fault == "die":
                os._exit(7)
            if fault == "hang":
                # This holds the interpreter's lock, so no other thread can step in.
                re.match(r"(a+)+b", "a" * 200)
            print("halfway", file=sys.stderr)
        return n

    def close(self):
        print("closed")


faults = udf(Faults(), result_type="BIGINT")
