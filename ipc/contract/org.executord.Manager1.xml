<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.executord.Manager1">
    <method name="CreateExecutor">
      <arg name="name" type="s" direction="in"/>
      <arg name="settings" type="a{sv}" direction="in"/>
      <arg name="executor" type="o" direction="out"/>
    </method>
    <method name="GetExecutor">
      <arg name="name" type="s" direction="in"/>
      <arg name="executor" type="o" direction="out"/>
    </method>
    <method name="ListExecutors">
      <arg name="executors" type="a(so)" direction="out"/>
    </method>
    <method name="RemoveExecutor">
      <arg name="name" type="s" direction="in"/>
    </method>
    <method name="GetBatch">
      <arg name="label" type="s" direction="in"/>
      <arg name="batch" type="o" direction="out"/>
    </method>
    <method name="ListBatches">
      <arg name="batches" type="aa{sv}" direction="out"/>
    </method>
    <method name="GetTask">
      <arg name="id" type="t" direction="in"/>
      <arg name="task" type="o" direction="out"/>
    </method>
    <method name="ListTasks">
      <arg name="filter" type="a{sv}" direction="in"/>
      <arg name="tasks" type="aa{sv}" direction="out"/>
    </method>
    <method name="CountTasks">
      <arg name="filter" type="a{sv}" direction="in"/>
      <arg name="counts" type="a{st}" direction="out"/>
    </method>
    <method name="CountDeletedTasks">
      <arg name="filter" type="a{sv}" direction="in"/>
      <arg name="counts" type="a{st}" direction="out"/>
    </method>
    <method name="CancelTasks">
      <arg name="filter" type="a{sv}" direction="in"/>
      <arg name="count" type="t" direction="out"/>
    </method>
    <method name="HoldTasks">
      <arg name="filter" type="a{sv}" direction="in"/>
      <arg name="count" type="t" direction="out"/>
    </method>
    <method name="ReleaseTasks">
      <arg name="filter" type="a{sv}" direction="in"/>
      <arg name="count" type="t" direction="out"/>
    </method>
    <method name="Clean">
      <arg name="filter" type="a{sv}" direction="in"/>
      <arg name="count" type="t" direction="out"/>
    </method>
    <method name="Reload"/>
    <method name="Subscribe"/>
    <method name="Unsubscribe"/>
    <signal name="TaskFinished">
      <arg name="id" type="t"/>
      <arg name="executor" type="s"/>
      <arg name="state" type="s"/>
      <arg name="code" type="i"/>
    </signal>
    <signal name="Answered">
      <arg name="answers" type="a(tsay)"/>
    </signal>
    <property name="Version" type="s" access="read"/>
    <property name="DirectAddress" type="s" access="read"/>
    <property name="ProcessId" type="u" access="read"/>
    <property name="StorageError" type="s" access="read"/>
    <property name="ConfigurationErrors" type="as" access="read"/>
    <property name="ConfigurationWarnings" type="as" access="read"/>
  </interface>
</node>
