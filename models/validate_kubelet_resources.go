package models

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/cpuset"
)

var evictionSignals = strings.Fields(`memory.available allocatableMemory.available pid.available nodefs.available nodefs.inodesFree
	imagefs.available imagefs.inodesFree containerfs.available containerfs.inodesFree`)

func (k kubeletCheck) reservations() {
	c := k.config
	k.reserved("kubeReserved", c.KubeReserved)
	k.reserved("systemReserved", c.SystemReserved)
	if _, err := cpuset.Parse(c.ReservedSystemCPUs); err != nil {
		k.errorf("reservedSystemCPUs", "%q is no list of CPUs; write one such as 0-1,4", c.ReservedSystemCPUs)
	}
	if c.ReservedSystemCPUs != "" && c.KubeReservedCgroup+c.SystemReservedCgroup != "" {
		k.errorf("reservedSystemCPUs", "the kubelet takes this only without kubeReservedCgroup and systemReservedCgroup")
	}
	if !k.isKubeadm {
		return
	}
	if c.CPUManagerPolicy == "static" && c.ReservedSystemCPUs+c.KubeReserved["cpu"]+c.SystemReserved["cpu"] == "" {
		k.errorf("cpuManagerPolicy",
			"the static policy needs a CPU to be reserved; set kubeReserved.cpu, systemReserved.cpu or reservedSystemCPUs")
	}
	if c.SystemCgroups != "" && c.CgroupRoot == "" {
		k.errorf("systemCgroups", "the kubelet takes this only with cgroupRoot")
	}
}

func (k kubeletCheck) reserved(field string, amounts map[string]string) {
	for name, amount := range amounts {
		if !strings.HasPrefix(name, corev1.ResourceHugePagesPrefix) {
			k.choice(field+"."+name, name, "cpu", "memory", "ephemeral-storage", "pid")
		}
		if quantity, err := resource.ParseQuantity(cmp.Or(amount, "0")); err != nil || quantity.Sign() < 0 {
			k.errorf(field+"."+name, "%q is no amount; write one such as 100m or 512Mi", amount)
		}
	}
}

func (k kubeletCheck) enforcement() {
	const field = "enforceNodeAllocatable"
	c := k.config
	cgroups := map[string]string{"kube-reserved": c.KubeReservedCgroup, "system-reserved": c.SystemReservedCgroup}
	for i, level := range c.EnforceNodeAllocatable {
		k.choice(field+"["+strconv.Itoa(i)+"]", level,
			"pods", "none", "kube-reserved", "system-reserved", "kube-reserved-compressible", "system-reserved-compressible")
		reservation := strings.TrimSuffix(level, "-compressible")
		if cgroup, needsOne := cgroups[reservation]; needsOne && cgroup == "" && k.isKubeadm {
			k.errorf(field, "%s needs %sReservedCgroup", level, strings.TrimSuffix(reservation, "-reserved"))
		}
		if reservation != level && slices.Contains(c.EnforceNodeAllocatable, reservation) {
			k.errorf(field, "the kubelet takes either %s or %s", reservation, level)
		}
	}
	if slices.Contains(c.EnforceNodeAllocatable, "none") && len(c.EnforceNodeAllocatable) > 1 {
		k.errorf(field, "the kubelet takes none only by itself")
	}
	enforcesByDefault := c.EnforceNodeAllocatable == nil && k.isKubeadm
	enforces := slices.ContainsFunc(c.EnforceNodeAllocatable, func(level string) bool { return level != "none" })
	if !*cmp.Or(c.CgroupsPerQOS, new(true)) && (enforces || enforcesByDefault) {
		k.errorf("cgroupsPerQOS", "the kubelet needs these cgroups unless %s is [none]", field)
	}
}

func (k kubeletCheck) evictions() {
	c := k.config
	for signal, threshold := range c.EvictionHard {
		k.threshold("evictionHard."+signal, signal, threshold)
	}
	for signal, threshold := range c.EvictionSoft {
		k.threshold("evictionSoft."+signal, signal, threshold)
		isOff := threshold == "0%" || threshold == "100%"
		_, hasPeriod := c.EvictionSoftGracePeriod[signal]
		if !hasPeriod && !isOff && k.knowsDefaults && slices.Contains(evictionSignals, signal) {
			k.errorf("evictionSoft."+signal, "the kubelet needs a period for this signal in evictionSoftGracePeriod")
		}
	}
	for signal, text := range c.EvictionSoftGracePeriod {
		k.choice("evictionSoftGracePeriod."+signal, signal, evictionSignals...)
		if period, err := time.ParseDuration(text); err != nil || period < 0 {
			k.errorf("evictionSoftGracePeriod."+signal, "%q is no period; write one such as 1m30s", text)
		}
	}
	for signal := range c.EvictionMinimumReclaim {
		k.choice("evictionMinimumReclaim."+signal, signal, evictionSignals...)
	}
}

func (k kubeletCheck) threshold(field, signal, text string) {
	k.choice(field, signal, evictionSignals...)
	if !isThreshold(text) {
		k.errorf(field, "%q is no threshold; write a share such as 10%%, or an amount above zero such as 500Mi", text)
	}
}

func isThreshold(text string) bool {
	if strings.HasSuffix(text, "%") {
		percent, err := strconv.ParseFloat(strings.TrimRight(text, "%"), 32)
		return err == nil && percent >= 0 && percent <= 100
	}
	quantity, err := resource.ParseQuantity(text)
	return err == nil && quantity.Sign() > 0
}
