<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="[synthetic] stored" tests="12" failures="1" errors="0" time="3.966">
  <testsuite name="[synthetic] stored" tests="12" failures="1" errors="0" skipped="6" time="3.966" timestamp="2026-12-25T21:09:02">
    <properties>
      <property name="layer" value="synthetic"/>
      <property name="Host" value="vm"/>
      <property name="System" value="Linux 7.3.0-fc-v793 x86_64"/>
      <property name="CPU" value="2 × AMD EPYC"/>
      <property name="Memory" value="23.5 GiB"/>
      <property name="Python" value="3.11.7"/>
      <property name="runner" value="0.1.0"/>
      <property name="git" value="2.39.5"/>
    </properties>
    <testcase classname="[synthetic] stored" name="traffic.errors == 0 [build=before, repetition 1]" time="0.000">
      <skipped type="skipped" message="`if: cell.repetition == 1 and matrix.build == &#39;after&#39;` was false">traffic.errors == 0
`if: cell.repetition == 1 and matrix.build == &#39;after&#39;` was false
stored.yaml:30</skipped>
    </testcase>
    <testcase classname="[synthetic] stored" name="The third is as good [build=before, repetition 1]" time="0.000"/>
    <testcase classname="[synthetic] stored" name="traffic.errors == 0 [build=after, repetition 1]" time="0.000">
      <skipped type="known_gap" message="known gap: A request to the dead replica is not sent again.">traffic.errors == 0
traffic.errors = 1
stored.yaml:30</skipped>
    </testcase>
    <testcase classname="[synthetic] stored" name="The third is as good [build=after, repetition 1]" time="0.000"/>
    <testcase classname="[synthetic] stored" name="traffic.errors == 0 [build=before, repetition 2]" time="0.000">
      <skipped type="skipped" message="`if: cell.repetition == 1 and matrix.build == &#39;after&#39;` was false">traffic.errors == 0
`if: cell.repetition == 1 and matrix.build == &#39;after&#39;` was false
stored.yaml:30</skipped>
    </testcase>
    <testcase classname="[synthetic] stored" name="The third is as good [build=before, repetition 2]" time="0.000"/>
    <testcase classname="[synthetic] stored" name="traffic.errors == 0 [build=after, repetition 2]" time="0.000">
      <skipped type="skipped" message="`if: cell.repetition == 1 and matrix.build == &#39;after&#39;` was false">traffic.errors == 0
`if: cell.repetition == 1 and matrix.build == &#39;after&#39;` was false
stored.yaml:30</skipped>
    </testcase>
    <testcase classname="[synthetic] stored" name="The third is as good [build=after, repetition 2]" time="0.000"/>
    <testcase classname="[synthetic] stored" name="traffic.errors == 0 [build=before, repetition 3]" time="0.000">
      <skipped type="skipped" message="`if: cell.repetition == 1 and matrix.build == &#39;after&#39;` was false">traffic.errors == 0
`if: cell.repetition == 1 and matrix.build == &#39;after&#39;` was false
stored.yaml:30</skipped>
    </testcase>
    <testcase classname="[synthetic] stored" name="The third is as good [build=before, repetition 3]" time="0.000"/>
    <testcase classname="[synthetic] stored" name="traffic.errors == 0 [build=after, repetition 3]" time="0.000">
      <skipped type="skipped" message="`if: cell.repetition == 1 and matrix.build == &#39;after&#39;` was false">traffic.errors == 0
`if: cell.repetition == 1 and matrix.build == &#39;after&#39;` was false
stored.yaml:30</skipped>
    </testcase>
    <testcase classname="[synthetic] stored" name="The third is as good [build=after, repetition 3]" time="0.000">
      <failure type="fail" message="cell.repetition &lt; 3 or matrix.build == &#39;before&#39; is false: cell.repetition = 3, matrix.build = &#34;after&#34;">cell.repetition &lt; 3 or matrix.build == &#39;before&#39;
cell.repetition = 3, matrix.build = &#34;after&#34;
stored.yaml:19</failure>
    </testcase>
    <system-out></system-out>
  </testsuite>
</testsuites>
