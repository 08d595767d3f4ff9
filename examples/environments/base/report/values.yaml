image: busybox:1.37
schedule: "0 6 * * *"
url: ""
