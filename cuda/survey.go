package cuda

import (
	"context"
	"fmt"

	"warpflight/cuda/driver"
	"warpflight/cuda/host"
	"warpflight/cuda/nvrtc"
)

// Finding tells of one thing that a device needs: what was found, or else why not and what to install.
type Finding struct {
	Subject string
	Found   string
	Err     error
}

// Survey looks for GPUs, their driver, NVRTC and the host's compiler. It opens no device.
func Survey(ctx context.Context) (findings []Finding) {
	gpus, err := driver.Devices()
	if err != nil {
		findings = append(findings, Finding{Subject: "GPU", Err: err})
	}
	for _, gpu := range gpus {
		found := fmt.Sprintf("%s, sm_%d, %.1f GiB", gpu.Name, gpu.Architecture, float64(gpu.MemoryBytes)/(1<<30))
		findings = append(findings, Finding{Subject: "GPU", Found: found})
	}

	supported := nvrtc.Version(driver.Version())
	finding := Finding{Subject: "Driver", Found: "supports CUDA " + supported.String()}
	if supported < nvrtc.Oldest {
		finding.Err = fmt.Errorf("%w: a GPU needs NVIDIA's driver 550 or later, for CUDA %s", ErrNotInstalled, nvrtc.Oldest)
		if supported != 0 {
			finding.Err = fmt.Errorf("%w; this one %s", finding.Err, finding.Found)
		}
	}
	findings = append(findings, finding)

	library, err := nvrtc.Find(supported)
	findings = append(findings, Finding{"NVRTC", fmt.Sprintf("%s, %s", library.Version, library.Name), err})

	finding = Finding{Subject: "Host compiler"}
	compiler, err := host.NewCompiler(false)
	if finding.Err = err; err == nil {
		finding.Found, finding.Err = compiler.Version(ctx)
	}
	return append(findings, finding)
}
