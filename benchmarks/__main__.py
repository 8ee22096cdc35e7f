"""python -m benchmarks [NAME ...] [--musts] [--no-peers] [--cold] [--list]. A name may be a pattern such as '1*'."""

import argparse
import fnmatch
import importlib
import pkgutil

from benchmarks import workloads
from benchmarks.harness import install, measure


def seconds(value):
    return f"{value:.3g} s" if value >= 0.1 else f"{value * 1e3:.3g} ms"


def describe(result):
    if "failed" in result:
        return "failed"
    if "wrong" in result:
        return f"never accurate (off by {result['wrong']:.2g}); {seconds(result['first'])}"
    if "with_import" in result:
        return f"{seconds(result['warm'])}  (with its import {seconds(result['with_import'])})"
    if "once" in result:
        return f"{seconds(result['warm'])}  (timed once; +{result['megabytes']:.0f} MB)"
    cold = f", with no compile cache {seconds(result['cold'])}" if result.get("cold") else ""
    return f"{seconds(result['warm'])}  (first call {seconds(result['first'])}{cold}; +{result['megabytes']:.0f} MB)"


def ratio(results, key):
    """The fastest accurate peer's time over ours, where both sides have one."""
    rivals = [result[key] for name, result in results.items() if name != "oddsmith" and key in result]
    return min(rivals) / results["oddsmith"][key] if rivals and key in results["oddsmith"] else None


def verdict(workload, results):
    """Whether its Must holds. None where it has none, or no peer gave a time to set against."""
    if "warm" not in results["oddsmith"]:
        return False
    if workload.within and results["oddsmith"]["warm"] >= workload.within:
        return False
    if not workload.must:
        return True if workload.within else None
    times = ratio(results, "warm")
    return times >= workload.must if times else None


def report(workload, results):
    print(f"{workload.name}: {workload.title}")
    for name, result in results.items():
        print(f"    {name:<32}{describe(result)}")
    outcome = {True: ": holds", False: ": MISSED", None: ""}[verdict(workload, results)]
    if times := ratio(results, "warm"):
        whole = f" ({ratio(results, 'with_import'):.3g}x with imports)" if workload.new_processes else ""
        must = f", must {workload.must}x{outcome}" if workload.must else ""
        goal = f", goal {workload.goal}x" if workload.goal else ""
        print(f"    {times:.3g}x the fastest accurate peer{whole}{must}{goal}")
    elif workload.within:
        print(f"    must take under {workload.within} s{outcome}")


def chosen(patterns, only_musts):
    for module in pkgutil.iter_modules(workloads.__path__, f"{workloads.__name__}."):
        for workload in importlib.import_module(module.name).WORKLOADS:
            is_named = any(fnmatch.fnmatch(workload.name, pattern) for pattern in patterns)
            if is_named and (workload.must or workload.within or not only_musts):
                yield module.name, workload


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"])
    for flag in ("--musts", "--no-peers", "--cold", "--list"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()
    if options.list:
        for _, workload in chosen(options.names, options.musts):
            print(f"{workload.name}: {workload.title}")
        return
    install()
    names = {True: [], False: [], None: []}
    for module, workload in chosen(options.names, options.musts):
        results = measure(module, workload, peers=not options.no_peers, cold=options.cold)
        report(workload, results)
        if (holds := verdict(workload, results)) is not None or workload.must:
            names[holds].append(workload.name)
    for label, holds in (
        ("Musts that hold", True),
        ("Missed or failed", False),
        ("No peer to judge by", None),
    ):
        if names[holds]:
            print(f"{label}: {', '.join(names[holds])}")


main()
