"""Writes JMeter plans."""

from xml.sax.saxutils import escape


def element(tag, name, inside="", children="", enabled="true"):
    tree = f"<hashTree>{children}</hashTree>" if children else "<hashTree/>"
    return f'<{tag} testname="{name}" enabled="{enabled}">{inside}</{tag}>{tree}'


def properties(values):
    return "".join(
        f'<stringProp name="{name}">{escape(value)}</stringProp>' for name, value in values.items()
    )


def autostop(name="Guard", enabled="true", **values):
    return element("kg.apc.jmeter.reporters.AutoStop", name, properties(values), enabled=enabled)


def arguments(values):
    items = (properties({"Argument.name": name, "Argument.value": value}) for name, value in values.items())
    listed = "".join(f"<elementProp>{item}</elementProp>" for item in items)
    return f'<collectionProp name="Arguments.arguments">{listed}</collectionProp>'


def variables(enabled="true", **values):
    return element("Arguments", "Variables", arguments(values), enabled=enabled)


def plan(children, **values):
    own = f'<elementProp name="TestPlan.user_defined_variables">{arguments(values)}</elementProp>'
    body = element("TestPlan", "Plan é", own, children)
    declaration = '<?xml version="1.0" encoding="UTF-8"?>'
    return f"{declaration}\n<jmeterTestPlan><hashTree>{body}</hashTree></jmeterTestPlan>\n"
