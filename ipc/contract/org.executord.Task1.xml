<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.executord.Task1">
    <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false"/>
    <method name="Wait">
      <arg name="usec" type="t" direction="in"/>
      <arg name="state" type="s" direction="out"/>
      <arg name="code" type="i" direction="out"/>
    </method>
    <method name="Cancel"/>
    <method name="Kill">
      <arg name="signal" type="i" direction="in"/>
    </method>
    <method name="SetPriority">
      <arg name="priority" type="i" direction="in"/>
    </method>
    <method name="Hold"/>
    <method name="Release"/>
    <method name="Edit">
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <method name="Retry">
      <arg name="id" type="t" direction="out"/>
    </method>
    <method name="RetryWith">
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="id" type="t" direction="out"/>
    </method>
    <method name="OpenOutput">
      <annotation name="org.gtk.GDBus.C.UnixFD" value="true"/>
      <arg name="output" type="h" direction="out"/>
    </method>
    <method name="OpenErrorOutput">
      <annotation name="org.gtk.GDBus.C.UnixFD" value="true"/>
      <arg name="output" type="h" direction="out"/>
    </method>
    <property name="Id" type="t" access="read"/>
    <property name="Executor" type="s" access="read"/>
    <property name="State" type="s" access="read"/>
    <property name="Code" type="i" access="read"/>
    <property name="ExitCode" type="i" access="read"/>
    <property name="Signal" type="i" access="read"/>
    <property name="Cause" type="s" access="read"/>
    <property name="Error" type="s" access="read"/>
    <property name="Argv" type="aay" access="read">
      <annotation name="org.gtk.GDBus.C.ForceGVariant" value="true"/>
    </property>
    <property name="WorkingDirectory" type="ay" access="read">
      <annotation name="org.gtk.GDBus.C.ForceGVariant" value="true"/>
    </property>
    <property name="Label" type="s" access="read"/>
    <property name="User" type="s" access="read"/>
    <property name="Priority" type="i" access="read"/>
    <property name="Attempt" type="u" access="read"/>
    <property name="RetriedAs" type="t" access="read"/>
    <property name="WaitReason" type="s" access="read"/>
    <property name="SubmitTimeUSec" type="t" access="read"/>
    <property name="StartTimeUSec" type="t" access="read"/>
    <property name="FinishTimeUSec" type="t" access="read"/>
    <property name="FinishSequence" type="t" access="read"/>
    <property name="CPUUsageUSec" type="t" access="read"/>
    <property name="MemoryPeak" type="t" access="read"/>
    <property name="OutputBytes" type="t" access="read"/>
    <property name="OmittedOutputBytes" type="t" access="read"/>
    <property name="TerminatedProcessCount" type="u" access="read"/>
    <property name="RemainingProcesses" type="s" access="read"/>
    <property name="Attached" type="b" access="read"/>
  </interface>
</node>
