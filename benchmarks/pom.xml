<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.loadfuse</groupId>
  <artifactId>benchmark-libraries</artifactId>
  <version>1</version>
  <description>What the benchmarks' Java parts need: JMH, and the peer Lightning</description>

  <dependencies>
    <dependency>
      <groupId>org.openjdk.jmh</groupId>
      <artifactId>jmh-generator-annprocess</artifactId>
      <version>1.37</version>
    </dependency>
    <dependency>
      <groupId>uk.co.automatictester</groupId>
      <artifactId>lightning-core</artifactId>
      <version>5.8.0</version>
    </dependency>
  </dependencies>
</project>
