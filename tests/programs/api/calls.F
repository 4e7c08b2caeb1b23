! Uses the API in fixed form, through the header or with -DMODULE the module.
      program calls
#ifdef MODULE
      use pat_api
#endif
      implicit none
#ifndef MODULE
      include "pat_apif.h"
#endif
      integer step, istat, events
      integer*8 bytes, values(4)
      character*16 label, names(4)

      label = "inner"
      do step = 1, 3
         call PAT_region_begin(1, "solve", istat)
         if (istat .ne. PAT_API_OK) stop 1
         call PAT_region_push(label, istat)
         call PAT_region_pop("inner", istat)
         if (istat .ne. PAT_API_OK) stop 2
         call PAT_region_end(1, istat)
      end do
      call PAT_record(PAT_STATE_OFF, istat)
      call PAT_region_push("unseen", istat)
      call PAT_region_pop("unseen", istat)
      call PAT_record(PAT_STATE_ON, istat)
      if (istat .ne. PAT_STATE_OFF) stop 3
      call PAT_flush_buffer(bytes, istat)
      if (bytes .le. 0) stop 4
      call PAT_counters(PAT_CTRS_CPU, names, values, events, istat)
      print "(i0, 1x, a)", events, trim(names(1))
      end
