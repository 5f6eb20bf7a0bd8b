"""What `python jmeter-loadfuse.jar MARKER` runs. It lies at the root of the jar."""

import sys

from loadfuse.live.child import main

main(*sys.argv)
