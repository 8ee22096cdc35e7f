"""python -m benchmarks [NAME ...] [--no-peers] [--cold] [--list]. A name may be a pattern such as '1*'."""

import argparse
import fnmatch
import importlib
import pkgutil

from benchmarks import workloads
from benchmarks.harness import measure


def seconds(value):
    return f"{value:.3g} s" if value >= 0.1 else f"{value * 1e3:.3g} ms"


def describe(result):
    if "failed" in result:
        return "failed"
    if "wrong" in result:
        return f"never accurate (off by {result['wrong']:.2g}); {seconds(result['first'])}"
    cold = f", with no compile cache {seconds(result['cold'])}" if result.get("cold") else ""
    return f"{seconds(result['warm'])}  (first call {seconds(result['first'])}{cold}; +{result['megabytes']:.0f} MB)"


def report(workload, results):
    print(f"{workload.name}: {workload.title}")
    for name, result in results.items():
        print(f"    {name:<32}{describe(result)}")
    rivals = [result["warm"] for name, result in results.items() if name != "oddsmith" and "warm" in result]
    if rivals and "warm" in results["oddsmith"]:
        targets = "".join(
            f", {word} {value}x" for word in ("must", "goal") if (value := getattr(workload, word))
        )
        print(f"    {min(rivals) / results['oddsmith']['warm']:.3g}x the fastest accurate peer{targets}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"])
    for flag in ("--no-peers", "--cold", "--list"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    for module in pkgutil.iter_modules(workloads.__path__, f"{workloads.__name__}."):
        for workload in importlib.import_module(module.name).WORKLOADS:
            if not any(fnmatch.fnmatch(workload.name, pattern) for pattern in options.names):
                continue
            if options.list:
                print(f"{workload.name}: {workload.title}")
            else:
                report(
                    workload, measure(module.name, workload, peers=not options.no_peers, cold=options.cold)
                )


main()
