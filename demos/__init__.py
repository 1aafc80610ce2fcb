"""Short studies on the public API, each of which ends in a figure and a few printed lines.

`weightmax demo NAME` calls `main(out, full)` in the module of that name. From Python:

    from pathlib import Path
    from weightmax.demos import lesion

    lesion.main(Path("lesion"), full=False)
"""
