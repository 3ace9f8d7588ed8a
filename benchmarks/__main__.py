"""`make bench`: prints each figure beside its baseline and its bounds, as Markdown."""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks import campaign, characters, engine, features, fights, library, release, results, scaling, web

GROUPS = {
    "launch": scaling.measure_launch,
    "keys": scaling.measure_keys,
    "engine": engine.measure_engine,
    "fights": fights.measure_fights,
    "library": library.measure_library,
    "campaign": campaign.measure_long_journals,
    "encounters": campaign.measure_encounter_list,
    "warning": campaign.measure_wait_warning,
    "web": web.measure_page_updates,
    "corrections": features.measure_corrections,
    "effects": features.measure_effects,
    "characters": characters.measure_characters,
    "release": release.measure_against_release,
    "bestiary": features.measure_bestiary,
    "imports": features.measure_imports,
    "seats": features.measure_seats,
}


def main():
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; by default, all")
    group_names = parser.parse_args().groups or list(GROUPS)
    if unknown_names := [group_name for group_name in group_names if group_name not in GROUPS]:
        parser.error(f"GROUP {unknown_names[0]!r} is invalid: expected one of {', '.join(GROUPS)}")
    for group_name in group_names:
        print(f"\n## {group_name}\n\n{results.HEADER}", flush=True)
        with tempfile.TemporaryDirectory() as directory:
            os.environ["TRACKER_HOME"] = directory
            for result in GROUPS[group_name](Path(directory)):
                print(result.format_row(), flush=True)


if __name__ == "__main__":
    main()
