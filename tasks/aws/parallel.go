package aws

import (
	"cmp"

	"golang.org/x/sync/errgroup"
)

// readsAtOnce stays within what IAM and Elastic Load Balancing allow in a burst.
const readsAtOnce = 8

// forEach is for what AWS tells of only one object at a time. Its error is that of the first item that has one.
func forEach[T any](items []T, read func(item *T) error) error {
	errs := make([]error, len(items))
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i := range items {
		reads.Go(func() error {
			errs[i] = read(&items[i])
			return nil
		})
	}
	_ = reads.Wait()
	return cmp.Or(errs...)
}

func together(reads ...func() error) error {
	return forEach(reads, func(read *func() error) error { return (*read)() })
}
