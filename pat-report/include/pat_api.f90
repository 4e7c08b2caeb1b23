! pat's API as a module. Compile it with your own compiler, since a module file serves only one:
!
!     gfortran $(pat_build --cflags) $(pat_build --module) app.f90 $(pat_build --libs)
!
! pat_api.h describes each subroutine.
module pat_api
  use, intrinsic :: iso_fortran_env, only: int64, real64
  implicit none
  private :: int64, real64
  include "pat_apif.h"

  interface
    subroutine PAT_region_begin(id, label, status)
      integer, intent(in) :: id
      character(len=*), intent(in) :: label
      integer, intent(out) :: status
    end subroutine

    subroutine PAT_region_end(id, status)
      integer, intent(in) :: id
      integer, intent(out) :: status
    end subroutine

    subroutine PAT_region_push(label, status)
      character(len=*), intent(in) :: label
      integer, intent(out) :: status
    end subroutine

    subroutine PAT_region_pop(label, status)
      character(len=*), intent(in) :: label
      integer, intent(out) :: status
    end subroutine

    subroutine PAT_region_work(flops, bytes, status)
      import real64
      real(real64), intent(in) :: flops, bytes
      integer, intent(out) :: status
    end subroutine

    subroutine PAT_record(state, before)
      integer, intent(in) :: state
      integer, intent(out) :: before
    end subroutine

    subroutine PAT_state(state, before)
      integer, intent(in) :: state
      integer, intent(out) :: before
    end subroutine

    subroutine PAT_sampling_state(state, before)
      integer, intent(in) :: state
      integer, intent(out) :: before
    end subroutine

    subroutine PAT_tracing_state(state, before)
      integer, intent(in) :: state
      integer, intent(out) :: before
    end subroutine

    subroutine PAT_trace_function(routine, state, status)
      external :: routine
      integer, intent(in) :: state
      integer, intent(out) :: status
    end subroutine

    subroutine PAT_flush_buffer(nbytes, status)
      import int64
      integer(int64), intent(out) :: nbytes
      integer, intent(out) :: status
    end subroutine

    subroutine PAT_counters(category, names, values, nevents, status)
      import int64
      integer, intent(in) :: category
      character(len=*), intent(out) :: names(*)
      integer(int64), intent(out) :: values(*)
      integer, intent(out) :: nevents, status
    end subroutine

    subroutine PAT_heap_stats(status)
      integer, intent(out) :: status
    end subroutine
  end interface
end module
