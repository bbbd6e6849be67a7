package pipeline

// A first flow of moderate size gets a table with room for a group of every row, and so needs no estimate.
// A sample still goes first, with nothing waiting for it. It puts common keys in the table's first slots,
// which each block then accumulates in shared memory.
const (
	mostSampledSlots, leastSampledSlots = 2048, 256
	sampledProbes                       = 8
	samplesPerSlot                      = 4
)

// sampledSlots is as many as a front holds, with a place for each.
func (u *updater) sampledSlots() (slots, bytes int) {
	each := u.table.frontSlotBytes() + u.state.words*wordBytes
	slots = fitting(each, mostSampledSlots, min(GroupTuning.SharedBytes*2/3, u.stream.Device().Info().MaxSharedBytes))
	return slots, slots * each
}

// makeRoomy makes such a table if it suits the input. If the table is one, it makes it an ordinary one.
func (u *updater) makeRoomy(in groupInput) error {
	t := u.table
	if err := t.count(); err != nil {
		return err
	}
	if t.sampled > 0 {
		return t.reshape(t.shapeFor(t.groups))
	}
	slots, _ := u.sampledSlots()
	capacity := slots + u.n + u.n/2
	if t.memory != nil || !t.searches() || u.n <= GroupTuning.SmallRows || slots < leastSampledSlots ||
		capacity*(t.hotWords+t.coldWords)*wordBytes > GroupTuning.RoomyBytes || len(in.feed.cells) > cellsPerKernel {
		return nil
	}
	return t.reshape(tableShape{capacity: capacity, sampled: slots})
}

// addRoomy adds every row to such a table.
func (u *updater) addRoomy() error {
	t := u.table
	slots, bytes := u.sampledSlots()
	sample := groupLaunch{sampleRuns: max(min(samplesPerSlot*slots, u.n)/sampleRun, 1), probes: sampledProbes, capacity: slots}
	all := groupLaunch{probes: maxSlots, front: front{slots: slots, frontProbes: sampledProbes, places: slots, sharedBytes: bytes}}
	defer sample.release()
	defer all.release()
	if err := u.start(&sample); err != nil {
		return err
	}
	if err := u.start(&all); err != nil {
		return err
	}
	if all.loans != nil {
		if _, err := u.finish(&sample); err != nil {
			return err
		}
		_, err := u.finish(&all)
		return err
	}
	t.unread, u.to.verdicts = append(t.unread, sample.reply, all.reply), append(u.to.verdicts, sample.verdict, all.verdict)
	sample.reply, all.reply = nil, nil
	var err error
	t.added, err = u.stream.Record()
	return err
}

// count takes in the tallies that have not been read. It does not wait for what was queued after their launches.
func (t *groupTable) count() error {
	defer t.discardTallies()
	for _, reply := range t.unread {
		words, err := reply.WaitAt(t.added)
		if err != nil {
			return err
		}
		t.note(tallyOf(words))
	}
	return nil
}

func (t *groupTable) discardTallies() {
	for _, reply := range t.unread {
		reply.Discard()
	}
	if t.added != nil {
		t.added.Close()
	}
	t.unread, t.added = nil, nil
}
