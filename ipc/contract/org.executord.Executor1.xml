<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.executord.Executor1">
    <method name="Configure">
      <arg name="settings" type="a{sv}" direction="in"/>
    </method>
    <method name="Revert"/>
    <method name="Submit">
      <arg name="argv" type="as" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="id" type="t" direction="out"/>
    </method>
    <method name="SubmitMany">
      <arg name="argvs" type="aaay" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="ids" type="at" direction="out"/>
      <arg name="refusal" type="s" direction="out"/>
    </method>
    <method name="CreatePart">
      <arg name="command_template" type="aay" direction="in">
        <annotation name="org.gtk.GDBus.C.ForceGVariant" value="true"/>
      </arg>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="items" type="aaay" direction="in"/>
      <arg name="input" type="a{sv}" direction="in"/>
      <arg name="part" type="t" direction="out"/>
    </method>
    <method name="Run">
      <annotation name="org.gtk.GDBus.C.UnixFD" value="true"/>
      <arg name="argv" type="as" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="id" type="t" direction="out"/>
      <arg name="state" type="s" direction="out"/>
      <arg name="code" type="i" direction="out"/>
    </method>
    <method name="Call">
      <arg name="request" type="ay" direction="in">
        <annotation name="org.gtk.GDBus.C.ForceGVariant" value="true"/>
      </arg>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="reply" type="ay" direction="out">
        <annotation name="org.gtk.GDBus.C.ForceGVariant" value="true"/>
      </arg>
    </method>
    <method name="CallText">
      <arg name="request" type="s" direction="in"/>
      <arg name="reply" type="s" direction="out"/>
    </method>
    <method name="CallMany">
      <arg name="requests" type="a(tay)" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
    </method>
    <method name="Shutdown"/>
    <method name="ShutdownNow">
      <arg name="never_started" type="at" direction="out"/>
    </method>
    <method name="AwaitTermination">
      <arg name="usec" type="t" direction="in"/>
      <arg name="terminated" type="b" direction="out"/>
    </method>
    <method name="Start"/>
    <method name="PrestartCoreThreads">
      <arg name="started" type="u" direction="out"/>
    </method>
    <method name="RenewWorkers"/>
    <method name="Pause"/>
    <method name="Resume"/>
    <method name="AwaitIdle">
      <arg name="usec" type="t" direction="in"/>
      <arg name="idle" type="b" direction="out"/>
    </method>
    <method name="ListTasks">
      <arg name="filter" type="a{sv}" direction="in"/>
      <arg name="tasks" type="aa{sv}" direction="out"/>
    </method>
    <method name="CountTasks">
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
    <method name="RetainHistory">
      <arg name="label" type="s" direction="in"/>
    </method>
    <method name="GetMetrics">
      <arg name="metrics" type="a{sv}" direction="out"/>
    </method>
    <signal name="Admitted">
      <arg name="id" type="t"/>
      <arg name="cookie" type="t"/>
    </signal>
    <property name="Name" type="s" access="read"/>
    <property name="RunState" type="s" access="read"/>
    <property name="Paused" type="b" access="read"/>
    <property name="PoolSize" type="u" access="read"/>
    <property name="LargestPoolSize" type="u" access="read"/>
    <property name="ActiveCount" type="u" access="read"/>
    <property name="QueueSize" type="u" access="read"/>
    <property name="WaitingCount" type="u" access="read"/>
    <property name="TaskCount" type="t" access="read"/>
    <property name="CompletedTaskCount" type="t" access="read"/>
    <property name="RejectedCount" type="t" access="read"/>
    <property name="WorkerError" type="s" access="read"/>
    <property name="Origins" type="a{ss}" access="read"/>
    <property name="CorePoolSize" type="u" access="readwrite"/>
    <property name="MaximumPoolSize" type="u" access="readwrite"/>
    <property name="KeepAliveTimeUSec" type="t" access="readwrite"/>
    <property name="AllowCoreThreadTimeOut" type="b" access="readwrite"/>
    <property name="QueueCapacity" type="u" access="readwrite"/>
    <property name="Growth" type="s" access="readwrite"/>
    <property name="RejectionPolicy" type="s" access="readwrite"/>
    <property name="Nice" type="i" access="readwrite"/>
    <property name="TaskTimeoutUSec" type="t" access="readwrite"/>
    <property name="KillGraceUSec" type="t" access="readwrite"/>
    <property name="Environment" type="as" access="readwrite"/>
    <property name="WorkingDirectory" type="s" access="readwrite"/>
    <property name="OutputLimit" type="t" access="readwrite"/>
    <property name="HistoryLimit" type="u" access="readwrite"/>
    <property name="HistoryAgeUSec" type="t" access="readwrite"/>
    <property name="HistoryBytes" type="t" access="readwrite"/>
    <property name="Ephemeral" type="b" access="readwrite"/>
    <property name="WorkerCommand" type="as" access="readwrite"/>
    <property name="WorkerProtocol" type="s" access="readwrite"/>
    <property name="WorkerMaxTasks" type="u" access="readwrite"/>
    <property name="Launcher" type="as" access="readwrite"/>
    <property name="User" type="s" access="readwrite"/>
    <property name="AllowUsers" type="as" access="readwrite"/>
    <property name="AllowGroups" type="as" access="readwrite"/>
    <property name="ExitType" type="s" access="readwrite"/>
  </interface>
</node>
