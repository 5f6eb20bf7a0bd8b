"""The `demo` job: real JMeter against a built-in service that falls over."""

from loadfuse.commands.demo.driver import run_demo

__all__ = ["run_demo"]
