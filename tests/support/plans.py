"""JMeter plans, built from nested calls. Every request goes to 127.0.0.1, and every group ends by itself."""

from xml.sax.saxutils import escape, quoteattr

AUTOSTOP = "kg.apc.jmeter.reporters.AutoStop"


def element(tag, gui, name, properties=(), children=(), *, raw="", enabled=True):
    written = "".join(
        f"<stringProp name={quoteattr(key)}>{escape(str(value))}</stringProp>"
        for key, value in dict(properties).items()
    )
    tree = f"<hashTree>{''.join(children)}</hashTree>" if children else "<hashTree/>"
    return (
        f'<{tag} guiclass="{gui}" testclass="{tag}" testname={quoteattr(name)} '
        f'enabled="{str(enabled).lower()}">'
        f"{written}{raw}</{tag}>{tree}"
    )


def _flag(name, value):
    return f'<boolProp name="{name}">{str(value).lower()}</boolProp>'


def _arguments(variables):
    defined = "".join(
        f'<elementProp name="{name}" elementType="Argument">'
        f'<stringProp name="Argument.name">{name}</stringProp>'
        f'<stringProp name="Argument.value">{escape(value)}</stringProp></elementProp>'
        for name, value in dict(variables).items()
    )
    return f'<collectionProp name="Arguments.arguments">{defined}</collectionProp>'


def user_variables(*, enabled=True, **variables):
    return element("Arguments", "ArgumentsPanel", "Variables", raw=_arguments(variables), enabled=enabled)


def plan(*children, variables=(), tear_down_on_shutdown=True, name="Test Plan", consecutive=False):
    raw = _flag("TestPlan.serialize_threadgroups", consecutive)
    raw += _flag("TestPlan.tearDown_on_shutdown", tear_down_on_shutdown) + (
        '<elementProp name="TestPlan.user_defined_variables" elementType="Arguments" '
        f'guiclass="ArgumentsPanel" testclass="Arguments">{_arguments(variables)}</elementProp>'
    )
    body = element("TestPlan", "TestPlanGui", name, children=children, raw=raw)
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        '<jmeterTestPlan version="1.2" properties="5.0" jmeter="5.6.3">\n'
        f"<hashTree>\n{body}</hashTree>\n</jmeterTestPlan>\n"
    )


def group(
    *children,
    threads=4,
    seconds=30,
    loops=-1,
    name="Users",
    kind="ThreadGroup",
    delay=0,
    on_error="continue",
    ramp_up=0,
):
    properties = {
        "ThreadGroup.num_threads": threads,
        "ThreadGroup.ramp_time": ramp_up,
        "ThreadGroup.duration": seconds or "",
        "ThreadGroup.delay": delay,
        "ThreadGroup.on_sample_error": on_error,
    }
    raw = _flag("ThreadGroup.scheduler", seconds is not None) + (
        '<elementProp name="ThreadGroup.main_controller" elementType="LoopController" '
        'guiclass="LoopControlPanel" '
        f'testclass="LoopController"><stringProp name="LoopController.loops">{loops}</stringProp>'
        f"{_flag('LoopController.continue_forever', False)}</elementProp>"
    )
    return element(kind, f"{kind}Gui", name, properties, children, raw=raw)


def open_model(schedule, *children, name="Open"):
    properties = {"OpenModelThreadGroup.schedule": schedule, "ThreadGroup.on_sample_error": "continue"}
    raw = '<elementProp name="ThreadGroup.main_controller" elementType="OpenModelThreadGroupController"/>'
    return element("OpenModelThreadGroup", "OpenModelThreadGroupGui", name, properties, children, raw=raw)


def concurrency_group(*children, threads, hold_s, kind="concurrency.Concurrency", table=None, **more):
    """Or one of the same plugin's groups of arrivals, for which `threads` is the rate."""
    kind = f"com.blazemeter.jmeter.threads.{kind}ThreadGroup"
    properties = {
        "TargetLevel": threads,
        "RampUp": "",
        "Steps": "",
        "Hold": hold_s,
        "Iterations": "",
        "Unit": "S",
    }
    controller = "com.blazemeter.jmeter.control.VirtualUserController"
    raw = f'<elementProp name="ThreadGroup.main_controller" elementType="{controller}"/>'
    return element(
        kind,
        f"{kind}Gui",
        "Users",
        properties | {"ThreadGroup.on_sample_error": "continue"} | more,
        children,
        raw=raw + (_table("Schedule", table) if table else ""),
    )


def ultimate_group(rows, *children):
    return _kg_apc_group("Ultimate", {}, children, _table("ultimatethreadgroupdata", rows))


def stepping_group(*children, threads, period_s, hold_s):
    """It adds one thread at a time."""
    properties = {"ThreadGroup.num_threads": threads, "Start users count": 1, "Start users period": period_s}
    return _kg_apc_group("Stepping", properties | {"flighttime": hold_s}, children)


def _kg_apc_group(name, properties, children, raw=""):
    kind = f"kg.apc.jmeter.threads.{name}ThreadGroup"
    raw += (
        '<elementProp name="ThreadGroup.main_controller" elementType="LoopController">'
        '<intProp name="LoopController.loops">-1</intProp></elementProp>'
    )
    return element(kind, f"{kind}Gui", "Users", properties, children, raw=raw)


def _table(name, rows):
    cells = ("".join(f'<stringProp name="0">{cell}</stringProp>' for cell in row) for row in rows)
    lines = "".join(f'<collectionProp name="0">{row}</collectionProp>' for row in cells)
    return f'<collectionProp name="{name}">{lines}</collectionProp>'


def shaping_timer(*rows):
    kind = "kg.apc.jmeter.timers.VariableThroughputTimer"
    return element(kind, f"{kind}Gui", "Shape", raw=_table("load_profile", rows))


def precise_timer(per_minute):
    return element(
        "PreciseThroughputTimer", "TestBeanGUI", "Pace", {"throughput": per_minute, "throughputPeriod": 60}
    )


def gather(threads):
    raw = f'<intProp name="groupSize">{threads}</intProp><longProp name="timeoutInMs">0</longProp>'
    return element("SyncTimer", "TestBeanGUI", "Gather", raw=raw)


def share(percent, *children, per_thread=False):
    properties = {"ThroughputController.style": 1, "ThroughputController.percentThroughput": percent}
    raw = _flag("ThroughputController.perThread", per_thread)
    return element("ThroughputController", "ThroughputControllerGui", "Share", properties, children, raw=raw)


def switch(value, *children):
    return element(
        "SwitchController", "SwitchControllerGui", "Switch", {"SwitchController.value": value}, children
    )


def one_of(*children):
    return element("RandomController", "RandomControlGui", "Random", {"InterleaveControl.style": 1}, children)


def set_up(*children, loops=1):
    return group(*children, threads=1, loops=loops, name="setUp", kind="SetupThreadGroup")


def tear_down(*children, loops=1):
    return group(*children, threads=1, loops=loops, name="tearDown", kind="PostThreadGroup")


def get(path="/", *children, label=None, embedded=False):
    properties = {
        "HTTPSampler.domain": "127.0.0.1",
        "HTTPSampler.port": "${__P(port)}",
        "HTTPSampler.path": path,
        "HTTPSampler.method": "GET",
    }
    raw = (
        _flag("HTTPSampler.follow_redirects", True)
        + _flag("HTTPSampler.use_keepalive", True)
        + _flag("HTTPSampler.image_parser", embedded)
        + '<elementProp name="HTTPsampler.Arguments" elementType="Arguments">'
        '<collectionProp name="Arguments.arguments"/></elementProp>'
    )
    return element("HTTPSamplerProxy", "HttpTestSampleGui", label or path, properties, children, raw=raw)


def think(milliseconds):
    return element("ConstantTimer", "ConstantTimerGui", "Think", {"ConstantTimer.delay": milliseconds})


def throughput_timer(per_minute, *, shared):
    raw = f'<intProp name="calcMode">{int(shared)}</intProp>'
    return element("ConstantThroughputTimer", "TestBeanGUI", "Pace", {"throughput": per_minute}, raw=raw)


def pause(milliseconds):
    properties = {
        "ActionProcessor.action": 1,
        "ActionProcessor.target": 0,
        "ActionProcessor.duration": milliseconds,
    }
    return element("TestAction", "TestActionGui", "Pause", properties)


def script(code, label="Script", *children):
    return element(
        "BeanShellSampler", "BeanShellSamplerGui", label, {"BeanShellSampler.query": code}, children
    )


def post_process(code="", file=""):
    return element(
        "BeanShellPostProcessor", "TestBeanGUI", "Post-process", {"script": code, "filename": file}
    )


def groovy(code, kind="PreProcessor", label="Groovy"):
    return element(f"JSR223{kind}", "TestBeanGUI", label, {"scriptLanguage": "groovy", "script": code})


def throws(error, from_loop=2):
    return groovy(f"if (vars.getIteration() >= {from_loop}) throw new {error}('on purpose')")


def blank_with_sub_result(label, *, fails=False, first=""):
    """As a Java sampler that sets no message or data type. `first` is code that runs before."""
    return script(
        f"""{first} part = new org.apache.jmeter.samplers.SampleResult(); part.sampleStart(); Thread.sleep(8);
        part.sampleEnd(); part.setSuccessful(true); part.setSampleLabel("step");
        part.setResponseMessage("done");
        SampleResult.addRawSubResult(part); Thread.sleep(4); IsSuccess = {str(not fails).lower()};""",
        label,
        post_process('prev.setResponseMessage(""); prev.setDataType("");'),
    )


def nothing(label="Nothing"):
    """A sampler that sends no request and takes no time."""
    off = dict.fromkeys(
        ("displayJMeterProperties", "displayJMeterVariables", "displaySystemProperties"), "false"
    )
    return element("DebugSampler", "TestBeanGUI", label, off)


def transaction(name, *children, parent=False):
    raw = _flag("TransactionController.parent", parent) + _flag("TransactionController.includeTimers", False)
    return element("TransactionController", "TransactionControllerGui", name, children=children, raw=raw)


def parallel(*children, parent=False):
    kind = "com.blazemeter.jmeter.controller.Parallel"
    raw = _flag("PARENT_SAMPLE", parent)
    return element(f"{kind}Sampler", f"{kind}ControllerGui", "Parallel", children=children, raw=raw)


def loop(times, *children):
    raw = _flag("LoopController.continue_forever", True)
    return element(
        "LoopController", "LoopControlPanel", "Loop", {"LoopController.loops": times}, children, raw=raw
    )


def for_seconds(seconds, *children):
    return element("RunTime", "RunTimeGui", "Runtime", {"RunTime.seconds": seconds}, children)


def as_long_as(condition, *children):
    return element(
        "WhileController", "WhileControllerGui", "While", {"WhileController.condition": condition}, children
    )


def break_loop():
    return element("TestAction", "TestActionGui", "Break", {"ActionProcessor.action": 5})


def continue_loop():
    return element("TestAction", "TestActionGui", "Continue", {"ActionProcessor.action": 4})


def stop(target):
    properties = {"ActionProcessor.action": 0, "ActionProcessor.target": {"thread": 0, "test": 2}[target]}
    return element("TestAction", "TestActionGui", "Stop", properties)


def stop_on_error(target):
    return element(
        "ResultAction", "ResultActionGui", "Handler", {"OnError.action": {"thread": 1, "test": 2}[target]}
    )


def when(condition, *children):
    raw = _flag("IfController.useExpression", True)
    return element(
        "IfController", "IfControllerPanel", "If", {"IfController.condition": condition}, children, raw=raw
    )


def after_an_error(*children):
    return when('${__jexl3("${JMeterThread.last_sample_ok}" == "false")}', *children)


def never(*children):
    return when("false", *children)


def controller(name, *children):
    return element("GenericController", "LogicControllerGui", name, children=children)


def fragment(name, *children):
    return element("TestFragmentController", "TestFragmentControllerGui", name, children=children)


def module(fragment_name):
    steps = ("Test Plan", "Test Plan", fragment_name)
    path = "".join(f'<stringProp name="{place}">{step}</stringProp>' for place, step in enumerate(steps))
    raw = f'<collectionProp name="ModuleController.node_path">{path}</collectionProp>'
    return element("ModuleController", "ModuleControllerGui", "Module", raw=raw)


def include(file):
    return element(
        "IncludeController", "IncludeControllerGui", "Include", {"IncludeController.includepath": file}
    )


def body_contains(text):
    raw = (
        f'<collectionProp name="Asserion.test_strings"><stringProp name="0">{text}</stringProp>'
        '</collectionProp><intProp name="Assertion.test_type">16</intProp>'
    )
    field = {"Assertion.test_field": "Assertion.response_data"}
    return element("ResponseAssertion", "AssertionGui", "Assertion", field, raw=raw)


def failing_transactions():
    """An assertion that fails a parent sample, and none of its requests."""
    code = 'Failure = SampleResult.getResponseMessage().startsWith("Number of samples");'
    return element(
        "BeanShellAssertion", "BeanShellAssertionGui", "Assertion", {"BeanShellAssertion.query": code}
    )


def result_file(name, *, xml, sub_results):
    saved = (
        "time latency timestamp success label code message threadName dataType fieldNames bytes threadCounts"
    )
    settings = dict.fromkeys([*saved.split(), "idleTime", "connectTime"], True) | {
        "xml": xml,
        "subresults": sub_results,
    }
    written = "".join(f"<{key}>{str(value).lower()}</{key}>" for key, value in settings.items())
    raw = (
        f'<objProp><name>saveConfig</name><value class="SampleSaveConfiguration">{written}</value></objProp>'
    )
    return element("ResultCollector", "SimpleDataWriter", name, {"filename": name}, raw=raw)


def csv_data(filename, variable, *, runs_out=False, sharing="all"):
    properties = {
        "filename": filename,
        "variableNames": variable,
        "delimiter": ",",
        "shareMode": f"shareMode.{sharing}",
    }
    return element(
        "CSVDataSet",
        "TestBeanGUI",
        "Data",
        properties,
        raw=_flag("recycle", not runs_out) + _flag("stopThread", runs_out),
    )


def bare_autostop(name="Guard", *, enabled=True, **properties):
    return element(AUTOSTOP, f"{AUTOSTOP}Gui", name, properties, enabled=enabled)


def autostop(name="jp@gc - AutoStop Listener", *, rules=None, enabled=True, **properties):
    """As the original's GUI saves it: fields that were left empty are there, and blank."""
    blanks = dict.fromkeys(("avg_response_time", "avg_response_latency", "error_rate"), "")
    blanks |= {f"{name}_length": "" for name in blanks}
    extra = {"loadfuse.rules": rules} if rules else {}
    return bare_autostop(name, enabled=enabled, **blanks | properties | extra)
