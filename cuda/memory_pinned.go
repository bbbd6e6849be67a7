package cuda

// Pin returns host memory, outside Go's heap, that streams copy from and to at the full speed of the bus.
// On a GPU it costs about half a second for each GiB. The caller unpins it before the device closes.
func (d *Device) Pin(bytes int64) ([]byte, error) { return d.backend.Pin(bytes) }

// Unpin frees what Pin returned. No copy may be using it.
func (d *Device) Unpin(pinned []byte) { d.backend.Unpin(pinned) }

// UploadPinned queues a copy from memory that Pin gave, which must stay as it is until the copy is done.
func (s *Stream) UploadPinned(dst Ptr, src []byte) error {
	return s.transfer("upload", int64(len(src)), dst, func() error {
		return s.device.backend.UploadPinned(s.handle, uint64(dst), src)
	})
}

// DownloadPinned queues a copy to memory that Pin gave, and does not wait for it.
func (s *Stream) DownloadPinned(dst []byte, src Ptr) error {
	return s.transfer("download", int64(len(dst)), src, func() error {
		return s.device.backend.DownloadPinned(s.handle, dst, uint64(src))
	})
}
