<?xml version="1.0" encoding="UTF-8"?>
<nmaprun scanner="nmap" args="nmap -sV --script vuln 192.0.2.10" start="1700000000" version="7.93" xmloutputversion="1.05">
<host><status state="up" reason="syn-ack"/><address addr="192.0.2.10" addrtype="ipv4"/>
<ports>
<port protocol="tcp" portid="23"><state state="open" reason="syn-ack"/><service name="telnet" method="probed" conf="10"/></port>
<port protocol="tcp" portid="443"><state state="open" reason="syn-ack"/><service name="https" method="probed" conf="10"/>
<script id="ssl-heartbleed" output="VULNERABLE: Heartbleed&#xa;State: VULNERABLE&#xa;Risk factor: High">
<table key="CVE-2014-0160"><elem key="title">Heartbleed</elem><elem key="state">VULNERABLE</elem>
<table key="ids"><elem>CVE:CVE-2014-0160</elem></table></table></script></port>
</ports></host>
<runstats><finished time="1700000060" elapsed="60" exit="success"/><hosts up="1" down="0" total="1"/></runstats>
</nmaprun>
