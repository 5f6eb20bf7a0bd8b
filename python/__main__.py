"""What `python jmeter-loadfuse.jar MARKER` runs. It lies at the root of the jar."""

import sys

from loadfuse.bridge.child import main

main(*sys.argv)
