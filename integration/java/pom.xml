<?xml version="1.0" encoding="UTF-8"?>
<!-- Fetches the examples' jars, and JUnit. test_java.py compiles the tests and runs them against a server. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>warpflight</groupId>
    <artifactId>examples</artifactId>
    <version>0</version>
    <relativePath>../../examples/java</relativePath>
  </parent>
  <artifactId>client-tests</artifactId>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.junit.platform</groupId>
      <artifactId>junit-platform-console-standalone</artifactId>
      <version>1.13.4</version>
    </dependency>
  </dependencies>
</project>
