"""How often a letter occurs in a text, for a row and for a batch of rows."""

import pandas
from pyflink.table.udf import udf


def in_text(text: str, letter: str) -> int:
    return text.count(letter)


def in_series(texts: pandas.Series, letters: pandas.Series) -> pandas.Series:
    return texts.str.count(letters[0])


by_row = udf(in_text, result_type="BIGINT")
by_batch = udf(in_series, result_type="BIGINT", func_type="pandas")
