package serve

import (
	"github.com/prometheus/client_golang/prometheus"
)

var (
	cloudUp = prometheus.NewDesc("nodegroupkit_cloud_up",
		"1 if the last list of the cloud succeeded.", []string{"cloud", "prefix"}, nil)
	reloadSuccessful = prometheus.NewDesc("nodegroupkit_config_reload_successful",
		"0 if the configuration was refused, or a cloud does not work with it.", nil, nil)
	journalInCluster = prometheus.NewDesc("nodegroupkit_journal_in_cluster",
		"1 if the cloud's journal is the cluster's ConfigMap, and 0 if it is local.", []string{"cloud"}, nil)
)

// gauges collects the state of whichever clouds are configured at the time.
type gauges struct {
	*reloader
	journal chosenJournal
	// polling keeps scrapes from reading the cloud while no autoscaler calls.
	polling func() bool
}

func (g gauges) Describe(descs chan<- *prometheus.Desc) {
	descs <- cloudUp
	descs <- reloadSuccessful
	descs <- journalInCluster
	g.clients.current.Load().groups.Describe(descs)
}

func (g gauges) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, holds bool, labels ...string) {
		value := 0.0
		if holds {
			value = 1
		}
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	successful, pending := g.status()
	gauge(reloadSuccessful, successful)
	current, told := g.clients.current.Load(), map[string]bool{}
	for _, u := range current.units {
		if cloud := u.key().cloud; !told[cloud] {
			told[cloud] = true
			gauge(journalInCluster, g.journal.InCluster(cloud), cloud)
		}
	}
	if !g.polling() {
		return
	}

	current.groups.Collect(metrics)
	for _, u := range current.units {
		snapshot := u.client.Snapshot()
		gauge(cloudUp, snapshot.Err == nil && !snapshot.Observed.IsZero() && !snapshot.Partial, u.key().cloud, u.key().prefix)
	}
	for _, key := range pending {
		// A reload has added it, and it has not answered yet.
		if current.unit(key) == nil {
			gauge(cloudUp, false, key.cloud, key.prefix)
		}
	}
}
