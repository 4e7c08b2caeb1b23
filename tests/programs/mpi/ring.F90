! Each rank passes 10 doubles on, through the binding that -DHEADER, -DMODULE or -DF08 chooses.
program ring
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#if defined(HEADER)
  include "mpif.h"
#endif
#if defined(F08)
  type(MPI_Request) :: request
#else
  integer :: request
#endif
  integer :: me, ranks, ierror
  double precision :: out(10), in(10)

  ierror = -1
  call MPI_Init(ierror)
  call check()
  call MPI_Comm_rank(MPI_COMM_WORLD, me, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call check()
  out = me + 1
  call MPI_Irecv(in, 10, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, request, ierror)
  call check()
  call MPI_Send(out, 10, MPI_DOUBLE_PRECISION, mod(me + 1, ranks), 0, MPI_COMM_WORLD, ierror)
  call check()
  call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
  call check()
  call MPI_Allreduce(MPI_IN_PLACE, in, 3, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, ierror)
  call check()
  call MPI_Barrier(MPI_COMM_WORLD, ierror)
  call check()
  if (me == 0) print "(a, i0)", "sum ", nint(in(1))
  call MPI_Finalize(ierror)
  call check()

contains

  subroutine check()
    if (ierror /= MPI_SUCCESS) error stop "ierror is not set"
    ierror = -1
  end subroutine
end program
