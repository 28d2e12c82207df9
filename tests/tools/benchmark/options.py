"""The command line that every benchmark takes."""

import argparse
import math
import os
import shutil


def executable(name):
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is not an executable")
    return os.path.abspath(path)


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return int(text)


def parser_for(description):
    return argparse.ArgumentParser(description=description, allow_abbrev=False,
                                   formatter_class=argparse.RawDescriptionHelpFormatter)


def timing_parser(description, runs=3):
    """Its options are what timing.sample() and table.Report need."""
    parser = parser_for(description)
    parser.add_argument("--runs", "--rounds", type=positive, default=runs, metavar="N",
                        help="take the median of this many runs (%(default)s)")
    parser.add_argument("--seconds", type=float, default=math.inf, metavar="S",
                        help="but stop repeating a measurement once it has taken this long")
    parser.add_argument("--json", type=os.path.abspath, metavar="FILE", help="save the tables")
    return parser
