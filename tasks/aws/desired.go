package aws

import (
	"strconv"
)

func (t allTags) desired() *int32 {
	size, err := strconv.ParseInt(t[desiredTag], 10, 32)
	if err != nil {
		return nil
	}
	return new(int32(size))
}

func desiredTags(desired *int32) allTags {
	if desired == nil {
		return allTags{desiredTag: "-"}
	}
	return allTags{desiredTag: strconv.Itoa(int(*desired))}
}

func sameDesired(a, b *int32) bool { return desiredTags(a)[desiredTag] == desiredTags(b)[desiredTag] }

// nextSize returns the size that a group goes to: the wanted one if that has changed, and else its present one, within the bounds.
func nextSize(present int32, had, wanted *int32, least, most int32) int32 {
	if wanted != nil && !sameDesired(had, wanted) {
		present = *wanted
	}
	return min(max(present, least), most)
}
