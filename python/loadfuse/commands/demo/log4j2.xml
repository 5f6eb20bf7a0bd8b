<?xml version="1.0" encoding="UTF-8"?>
<!-- The demo leaves no jmeter.log behind, so JMeter's errors go to the terminal. -->
<Configuration status="ERROR">
  <Appenders>
    <Console name="terminal" target="SYSTEM_ERR">
      <PatternLayout pattern="JMeter: %m%n" alwaysWriteExceptions="false"/>
    </Console>
  </Appenders>
  <Loggers>
    <Root level="error">
      <AppenderRef ref="terminal"/>
    </Root>
  </Loggers>
</Configuration>
