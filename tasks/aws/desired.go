package aws

import (
	"maps"
	"strconv"
)

// A group's desired size takes effect only when the spec changes it, so that an autoscaler's choice is no drift.
// A tag holds the size that the spec last gave.

// Desired returns the size that the spec last gave a group, or nil if it gave none.
func (t AllTags) Desired() *int32 {
	size, err := strconv.ParseInt(t[desiredTag], 10, 32)
	if err != nil {
		return nil
	}
	return new(int32(size))
}

// DesiredTags returns the tag that records a desired size, which may be nil.
func DesiredTags(desired *int32) AllTags {
	if desired == nil {
		return AllTags{desiredTag: "-"}
	}
	return AllTags{desiredTag: strconv.Itoa(int(*desired))}
}

// SameDesired reports whether two desired sizes are equal, or both nil.
func SameDesired(a, b *int32) bool { return maps.Equal(DesiredTags(a), DesiredTags(b)) }

// NextSize returns the size that a group goes to: the wanted one if that has changed, and else its present one, within the bounds.
func NextSize(present int32, had, wanted *int32, least, most int32) int32 {
	size := present
	if wanted != nil && !SameDesired(had, wanted) {
		size = *wanted
	}
	return min(max(size, least), most)
}
