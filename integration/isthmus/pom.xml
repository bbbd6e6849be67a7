<?xml version="1.0" encoding="UTF-8"?>
<!-- Fetches the jars that Planner.java runs with, and the text of the TPC-H queries. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>warpflight</groupId>
  <artifactId>isthmus-planner</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>io.substrait</groupId>
      <artifactId>isthmus</artifactId>
      <version>0.89.1</version>
    </dependency>
    <dependency>
      <groupId>io.trino.tpch</groupId>
      <artifactId>tpch</artifactId>
      <version>1.2</version>
    </dependency>
  </dependencies>
</project>
