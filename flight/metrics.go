package flight

import (
	"crypto/tls"
	"log"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/codes"

	"warpflight/exec/admission"
	"warpflight/exec/resident"
)

const (
	metricPrefix = "warpflight_"
	// scrapeTimeout bounds each part of a request for metrics.
	scrapeTimeout = 30 * time.Second
)

// metrics counts calls. A nil one does nothing.
type metrics struct {
	calls   *prometheus.CounterVec
	seconds *prometheus.HistogramVec
}

func (m *metrics) count(method string, code codes.Code, elapsed time.Duration) {
	if m != nil {
		m.calls.WithLabelValues(method, code.String()).Inc()
		m.seconds.WithLabelValues(method).Observe(elapsed.Seconds())
	}
}

// reading is a figure that is read when it is scraped.
type reading struct {
	name, help string
	kind       prometheus.ValueType
	value      int64
}

func (s *service) readings() []reading {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	states := map[admission.State]int64{}
	for _, job := range s.engine.Gate().Jobs() {
		states[job.State]++
	}
	var healthy int64
	if s.alive.Err() == nil {
		healthy = 1
	}
	pool, stored := s.Device.Memory(), resident.Of(s.Device).Stats()
	loaded, compiled := s.Device.KernelCounts()
	return []reading{
		{"device_healthy", "1, or 0 once the device is lost.", gauge, healthy},
		{"calls_in_progress", "Calls that have begun and not ended.", gauge, s.calls.Load()},
		{"queries_running", "Queries, uploads and downloads at work.", gauge, states[admission.Running]},
		{"queries_waiting", "Those that wait for their turn or for memory.", gauge, states[admission.Queued] + states[admission.WaitingForMemory]},
		{"query_restarts_total", "Times that a query was unwound to wait for its turn.", counter, s.engine.Gate().Restarts()},
		{"device_memory_bytes", "Device memory in use.", gauge, pool.InUse()},
		{"device_memory_limit_bytes", "The device's budget.", gauge, pool.Limit()},
		{"device_table_bytes", "The part of the device memory in use that holds tables.", gauge, stored.DeviceBytes},
		{"host_memory_bytes", "Host memory that holds evicted columns and spilled rows.", gauge, stored.HostBytes},
		{"host_memory_limit_bytes", "The budget for that.", gauge, stored.HostLimit},
		{"scratch_bytes", "Disk space that holds what that budget cannot.", gauge, stored.DiskBytes},
		{"evicted_bytes_total", "Columns that have left the device.", counter, stored.EvictedBytes},
		{"loaded_bytes_total", "Columns that have come to the device on demand.", counter, stored.LoadedBytes},
		{"tables", "Tables, but for temporary ones.", gauge, int64(len(s.Tables.List()))},
		{"sessions", "Flight SQL sessions.", gauge, s.sessions.count()},
		{"prepared_statements", "Open prepared statements.", gauge, s.prepared.count()},
		{"tickets", "Flight SQL tickets that can be read.", gauge, s.tickets.count()},
		{"partitioned_results", "Partitioned results that can be read.", gauge, s.results.count()},
		{"stages", "Stages of writes, published or not.", gauge, s.stages.count()},
		{"kernels_loaded", "Kernels on the device.", gauge, int64(loaded)},
		{"kernels_compiled_total", "Compilations that have started.", counter, compiled},
	}
}

// metricsServer starts counting calls, and returns the server of /metrics. It asks for the same credentials as Flight does.
func (s *service) metricsServer() *http.Server {
	s.metrics = &metrics{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{Name: metricPrefix + "calls_total", Help: "Calls that have ended."}, []string{"method", "code"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: metricPrefix + "call_duration_seconds", Help: "The time of a call.", Buckets: prometheus.ExponentialBuckets(0.00025, 4, 11),
		}, []string{"method"}),
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		s.metrics.calls, s.metrics.seconds, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
			for _, r := range s.readings() {
				out <- prometheus.MustNewConstMetric(prometheus.NewDesc(metricPrefix+r.name, r.help, nil, nil), r.kind, float64(r.value))
			}
		}),
	)
	scrape, routes := promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), http.NewServeMux()
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if s.Security.verify(r.Header.Values(authorizationHeader)) != nil {
			w.Header().Set("WWW-Authenticate", `Basic realm="warpflight"`)
			http.Error(w, "this server needs a user name and password, or a bearer token", http.StatusUnauthorized)
			return
		}
		scrape.ServeHTTP(w, r)
	})
	return &http.Server{Handler: routes, ReadTimeout: scrapeTimeout, WriteTimeout: scrapeTimeout, ErrorLog: log.New(s.Log, "metrics: ", 0)}
}

func (s *service) serveMetrics(server *http.Server) error {
	if s.Security.Certificate == nil {
		return server.Serve(s.Metrics)
	}
	server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{*s.Security.Certificate}}
	return server.ServeTLS(s.Metrics, "", "")
}
