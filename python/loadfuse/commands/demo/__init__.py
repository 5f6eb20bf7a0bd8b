"""The `demo` job: real JMeter against a built-in service that falls over."""
