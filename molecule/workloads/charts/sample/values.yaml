---
image: lab.local/busybox:1
password: unset
title: plain
