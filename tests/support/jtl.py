"""Samples, and the files that JMeter would write of them."""

import csv
import io
from dataclasses import dataclass, field
from xml.sax.saxutils import quoteattr

T0 = 1_700_000_123_000
HEADER = (
    "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,failureMessage,"
    "bytes,sentBytes,grpThreads,allThreads,URL,Latency,IdleTime,Connect"
)


@dataclass
class Sample:
    label: str = "Home"
    start: int = 0  # after T0
    elapsed: int = 100
    children: list = field(default_factory=list)
    thread: str = "Users 1-1"
    code: str = "200"
    message: str = "OK"
    data_type: str = "text"
    success: bool = True
    size: int = 512
    threads: int = 3
    latency: int = 7
    idle: int = 0
    connect: int = 2
    tag: str = "httpSample"
    engine: str = ""  # for the evaluator; a file tells it by thread names
    flags: int = 0  # for the evaluator; a file's reader has to work them out

    @property
    def end_ms(self):
        return self.start + self.elapsed

    @property
    def failed(self):
        return not self.success

    def flattened(self):
        yield self
        for child in self.children:
            yield from child.flattened()

    def fields(self):
        return {
            "timeStamp": T0 + self.start,
            "elapsed": self.elapsed,
            "label": self.label,
            "responseCode": self.code,
            "responseMessage": self.message,
            "threadName": self.thread,
            "dataType": self.data_type,
            "success": str(self.success).lower(),
            "failureMessage": "",
            "bytes": self.size,
            "sentBytes": 90,
            "grpThreads": self.threads,
            "allThreads": self.threads,
            "URL": "null",
            "Latency": self.latency,
            "IdleTime": self.idle,
            "Connect": self.connect,
        }

    def xml(self):
        keys = {"t": "elapsed", "it": "IdleTime", "lt": "Latency", "ct": "Connect", "ts": "timeStamp"}
        keys |= {"s": "success", "lb": "label", "rc": "responseCode", "rm": "responseMessage"}
        keys |= {"tn": "threadName", "dt": "dataType", "by": "bytes", "na": "allThreads"}
        fields = self.fields()
        attributes = " ".join(f"{key}={quoteattr(str(fields[name]))}" for key, name in keys.items())
        inside = "".join(child.xml() for child in self.children)
        return f"<{self.tag} {attributes}" + (f">\n{inside}</{self.tag}>\n" if inside else "/>\n")


def transaction(label, start, elapsed, children=(), *, calls=1, **others):
    message = f"Number of samples in transaction : {calls}, number of failing samples : 0"
    defaults = {"message": message, "data_type": "", "latency": 0, "tag": "sample"}
    return Sample(label, start, elapsed, list(children), **(defaults | others))


def flattened(samples):
    return [row for sample in samples for row in sample.flattened()]


def csv_rows(rows, *, columns=HEADER, delimiter=",", header=True, **options):
    text = io.StringIO()
    options = {"lineterminator": "\n", "extrasaction": "ignore"} | options
    writer = csv.DictWriter(text, columns.split(","), delimiter=delimiter, **options)
    if header:
        writer.writeheader()
    writer.writerows(row.fields() for row in rows)
    return text.getvalue()


def as_csv(samples, **options):
    return csv_rows(flattened(samples), **options)


def as_xml(samples):
    body = "".join(sample.xml() for sample in samples)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<testResults version="1.2">\n{body}</testResults>\n'
