package diagram

import (
	"cmp"
	"slices"

	"github.com/planner/planner/engine"
)

// A Place is a task's cell in a grid, to the right of all that it depends on.
type Place struct {
	Column, Row int
	// Needs are the indexes of the tasks that it depends on.
	Needs []int
}

// Layout returns the place of each task. They must come after those that they depend on.
func Layout(tasks []engine.Node) []Place {
	index := indexOf(tasks)
	places := make([]Place, len(tasks))
	var columns [][]int
	for i, task := range tasks {
		place := &places[i]
		for _, need := range task.DependsOn {
			place.Needs = append(place.Needs, index[need])
			place.Column = max(place.Column, places[index[need]].Column+1)
		}
		if place.Column == len(columns) {
			columns = append(columns, nil)
		}
		columns[place.Column] = append(columns[place.Column], i)
	}
	// A task is put level with what it needs, which keeps most edges from crossing.
	level := make([]float64, len(tasks))
	for _, column := range columns {
		for _, i := range column {
			for _, need := range places[i].Needs {
				level[i] += float64(places[need].Row) / float64(len(places[i].Needs))
			}
		}
		slices.SortFunc(column, func(a, b int) int {
			return cmp.Or(cmp.Compare(level[a], level[b]), cmp.Compare(tasks[a].Address, tasks[b].Address))
		})
		for row, i := range column {
			places[i].Row = row
		}
	}
	return places
}
