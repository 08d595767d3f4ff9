image: localhost/shop:dev
url: http://shop:8080/cgi-bin/orders
