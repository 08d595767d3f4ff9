package aws

import (
	"testing"

	"github.com/planner/planner/internal/testing/testrig"
)

func TestNextSizeBetween1And10(t *testing.T) {
	for _, test := range []struct {
		name        string
		present     int32
		had, wanted *int32
		want        int32
	}{
		{"an autoscaler's choice stays", 7, new(int32(3)), new(int32(3)), 7},
		{"a changed size takes effect", 7, new(int32(3)), new(int32(4)), 4},
		{"a first size takes effect", 7, nil, new(int32(3)), 3},
		{"a size that is no longer given changes nothing", 7, new(int32(3)), nil, 7},
		{"a raised minimum", 0, nil, nil, 1},
		{"a lowered maximum", 12, new(int32(3)), new(int32(3)), 10},
	} {
		testrig.Equal(t, test.name, NextSize(test.present, test.had, test.wanted, 1, 10), test.want)
	}
}
