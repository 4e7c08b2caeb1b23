! Sums of three lengths, each of which declares its work.
program work
  implicit none
  integer :: power, n, i, status
  double precision, volatile :: total = 0

  do power = 0, 2
    n = 1000 * 2**power
    call PAT_region_begin(1, "sum", status)
    call PAT_region_work(dble(n), 8d0 * n, status)
    do i = 1, n
      total = total + i
    end do
    call PAT_region_end(1, status)
  end do
end program
