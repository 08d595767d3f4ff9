controller: {}
