<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<node>
  <interface name="org.executord.Batch1">
    <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false"/>
    <method name="Append">
      <arg name="part" type="t" direction="in"/>
      <arg name="items" type="aaay" direction="in"/>
      <arg name="input" type="a{sv}" direction="in"/>
      <arg name="item_count" type="t" direction="out"/>
    </method>
    <method name="Wait">
      <arg name="usec" type="t" direction="in"/>
      <arg name="finished" type="b" direction="out"/>
      <arg name="batch" type="a{sv}" direction="out"/>
    </method>
    <method name="Cancel">
      <arg name="count" type="t" direction="out"/>
    </method>
    <method name="CancelPart">
      <arg name="part" type="t" direction="in"/>
      <arg name="count" type="t" direction="out"/>
    </method>
    <method name="CancelPending">
      <arg name="part" type="t" direction="in"/>
      <arg name="count" type="t" direction="out"/>
    </method>
    <method name="Suspend">
      <arg name="part" type="t" direction="in"/>
    </method>
    <method name="Continue"/>
    <method name="Retry">
      <arg name="count" type="t" direction="out"/>
    </method>
    <method name="RetryWith">
      <arg name="selection" type="a{sv}" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="count" type="t" direction="out"/>
    </method>
    <method name="ListResults">
      <arg name="filter" type="a{sv}" direction="in"/>
      <arg name="results" type="a(ttaaytutbsiissuttttttttuayay)" direction="out"/>
      <arg name="finished" type="b" direction="out"/>
    </method>
    <method name="RetainResults">
      <arg name="finished_after" type="t" direction="in"/>
      <arg name="after_id" type="t" direction="in"/>
    </method>
    <property name="Label" type="s" access="read"/>
    <property name="User" type="s" access="read"/>
    <property name="UID" type="u" access="read"/>
    <property name="Total" type="t" access="read"/>
    <property name="Counts" type="a{st}" access="read"/>
    <property name="PendingCount" type="t" access="read"/>
    <property name="DeletedCount" type="t" access="read"/>
    <property name="InputComplete" type="b" access="read"/>
    <property name="HasWriter" type="b" access="read"/>
    <property name="EstimatedRemainingUSec" type="t" access="read"/>
    <property name="StartTimeUSec" type="t" access="read"/>
    <property name="FinishTimeUSec" type="t" access="read"/>
    <property name="FinishSequence" type="t" access="read"/>
    <property name="ItemsPerHour" type="t" access="read"/>
    <property name="Parts" type="aa{sv}" access="read"/>
  </interface>
</node>
