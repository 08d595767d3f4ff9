package hetzner_test

import (
	"flag"
	"log"
	"testing"
)

// TestMain lets more tests run at once than there are cores, since these mostly wait. A -parallel flag still overrides that.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
